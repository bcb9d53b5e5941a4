# shellcheck shell=bash
# Shared by the scripts. Sourcing it moves to the root of the repository.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

# install_missing LIST...: installs those packages of scripts/packages/LIST that are not there yet.
install_missing() {
  local packages missing=() package as_root=()
  mapfile -t packages < <(cd scripts/packages && grep -hv -e '^#' -e '^$' "$@")
  if ! command -v dpkg-query > /dev/null; then
    echo "This is not Debian, so install the equivalents of these yourself: ${packages[*]}" >&2
    return
  fi
  for package in "${packages[@]}"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2> /dev/null | grep -qx installed ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" > /dev/null
}

configure() {
  install_missing build
  [[ -f build/build.ninja ]] || cmake -S . -B build -G Ninja --log-level=WARNING
}

# build TARGET...
build() {
  configure
  ninja -C build -j "$(nproc)" "$@"
}

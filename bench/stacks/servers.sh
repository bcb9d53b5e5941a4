#!/bin/bash
# `servers.sh NAME` starts a server on 127.0.0.1:$PORT, drives it with its own client, and stops it.
set -euo pipefail

await() { until "$@" > /dev/null 2>&1; do sleep 0.02; done; }

run_postgres() {
  PATH=/usr/lib/postgresql/15/bin:$PATH
  export PGHOST=127.0.0.1 PGPORT=$PORT PGDATABASE=postgres PGUSER=test
  initdb --no-sync -U test db > /dev/null
  postgres -D db -k "$data" -h 127.0.0.1 2> log &
  await psql -c 'select 1'
  pgbench --quiet --initialize 2> /dev/null
  pgbench --client 4 --transactions $((20 * SIZE)) 2> /dev/null | grep 'actually processed'
  psql -qAt -c 'set force_parallel_mode = on' -c 'set parallel_setup_cost = 0' \
    -c 'select count(*), sum(abalance) = (select sum(delta) from pgbench_history)
        from pgbench_accounts'
}

run_etcd() {
  local url=http://127.0.0.1:$PORT peer=http://127.0.0.2:$PORT
  export ETCDCTL_API=3 ETCDCTL_ENDPOINTS=$url ETCDCTL_COMMAND_TIMEOUT=60s
  etcd --data-dir db --listen-client-urls "$url" --advertise-client-urls "$url" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" \
    --initial-cluster "default=$peer" --heartbeat-interval 10 --election-timeout 100 2> log &
  await grep -q 'serving insecure client requests' log
  for ((i = 0; i < 2 + SIZE; i++)); do etcdctl put "key$i" "value$i"; done | uniq -c
  etcdctl compact 3
  etcdctl defrag > /dev/null
  etcdctl get key1
}

run_redis() {
  start() {
    redis-server --bind 127.0.0.1 --port "$PORT" --appendonly yes --save '' > log &
    await redis-cli -e -p "$PORT" dbsize
  }
  start
  redis-benchmark -p "$PORT" -t set,incr,lpush -n $((1000 * SIZE)) -q > /dev/null
  for job in bgsave bgrewriteaof; do
    redis-cli -p "$PORT" "$job"
    while [[ $(redis-cli -p "$PORT" info persistence) =~ (in_progress|scheduled):1 ]]; do
      sleep 0.02
    done
  done
  redis-cli -p "$PORT" shutdown
  wait
  start
  redis-cli -p "$PORT" llen mylist
  redis-check-rdb dump.rdb | grep -o 'looks OK'
}

run_nats() {
  nats-server --addr 127.0.0.1 --port "$PORT" --jetstream --store_dir . 2> log &
  "$folder/program"
}

run_nginx() {
  seq 20000 > page
  cat > nginx.conf << END
daemon off; worker_processes 2; pid pid; events {}
http {
  access_log access.log; sendfile on;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
  scgi_temp_path t;
  server { listen 127.0.0.1:$PORT; root .; location /proxy { proxy_pass http://127.0.0.1:$PORT/page; } }
}
END
  nginx -p "$data" -c nginx.conf -e log &
  await curl -s "http://127.0.0.1:$PORT/page"
  curl -sf "http://127.0.0.1:$PORT/{page,proxy}?[1-$((20 * SIZE))]" | md5sum
}

# PostgreSQL refuses to be root, and none of them needs to be.
if ((EUID == 0)); then
  exec setpriv --reuid nobody --regid nogroup --clear-groups bash "$0" "$@"
fi
folder=$PWD
data=$(mktemp -d)
trap 'kill $!; wait; rm -r "$data"' EXIT
cd "$data"
"run_$1"

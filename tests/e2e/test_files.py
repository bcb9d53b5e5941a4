"""The writable layer over the host's files, and the limits of the simulated disk."""

import os

from harness import NornTest


class WritableLayer(NornTest):
    def make_tree(self, top):
        for name in ["a/one", "a/two", "a/deep/three", "b/four", "c/five"]:
            (self.folder / top / name).parent.mkdir(parents=True, exist_ok=True)
            self.write(f"{top}/{name}", name * 1000)
        (self.folder / top / "link").symlink_to("a/one")

    def test_changes_to_host_files_match_linux(self):
        scripts = [
            "mv a moved; mv moved/deep deep; mkdir a",
            "rm -r a; mkdir a; echo new > a/one",
            "rm a/one; echo again > a/one; mv a/two a/one",
            "! rmdir b; rm b/four; rmdir b; mv c b",
            "! mv -T b c; rm c/five; mv -T b c",
            "ln a/one b/same; echo more >> b/same; rm link",
            "truncate -s 10 a/one; truncate -s 9000 a/one; : > a/two; chmod 600 b/four",
            "printf xy | dd of=link bs=1 seek=7 conv=notrunc status=none; cp -a a copy",
            "exec 3< a/one; rm -r a; cat <&3 > kept",
        ]
        describe = "find . -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort"
        for index, script in enumerate(scripts):
            with self.subTest(script):
                self.make_tree(str(index))
                command = ["sh", "-ec", f"cd {index}; {script}; {describe}"]
                simulated = self.norn("exec", "--", *command).stdout
                self.assertEqual(simulated, self.run_program(*command).stdout)

    def test_status_does_not_show_the_hosts_inode(self):
        def observe():
            return self.norn("exec", "--", "stat", "-c", "%i %b %h %X %Z", "file", ".").stdout

        os.utime(self.write("file", "data"), (1, 1000))
        before = observe()
        os.utime(self.write("other", "data"), (2, 1000))
        (self.folder / "other").replace(self.folder / "file")
        self.assertEqual(observe(), before)

    def test_special_directories_are_our_own(self):
        result = self.norn("exec", "--", "find", "/opt/antithesis", "/dev/shm", "/run", "/dev/pts")
        self.assertEqual(result.stdout.split(),
                         ["/opt/antithesis", "/dev/shm", "/run", "/run/lock", "/dev/pts"])


class DiskLimits(NornTest):
    def test_full_disk_gives_enospc_until_space_is_freed(self):
        script = """
            truncate -s 1T sparse
            ! cat /dev/zero > big
            stat -c %s big; stat -f -c %a .
            rm big; echo fits > small; cat small"""
        result = self.norn("exec", "--memory", "64M", "--", "sh", "-ec", script)
        self.assertIn("No space left on device", result.stderr)
        self.assertEqual(result.stdout.split(), [str(64 << 20), "0", "fits"])

    def test_endless_nesting_gives_enospc(self):
        script = 'while (mkdir "d") { chdir "d" } print $!'
        result = self.norn("exec", "--", "perl", "-e", script)
        self.assertEqual(result.stdout, "No space left on device")

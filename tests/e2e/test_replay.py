"""A .norn file replays exactly, or says what stops it."""

import shutil
import struct

from harness import EXAMPLES, NORN, NornTest

FAILURE = "run/failures/commands-finish-with-zero-exit-code-1.norn"


class Replay(NornTest):
    def test_a_saved_exec_replays_with_its_input_and_variables(self):
        first, stats = self.exec_with_stats(
            "--seed", 9, "-e", "WORD=kept", "--save", "saved.norn", "--",
            "sh", "-c", f"cat; echo $WORD; {EXAMPLES}/entropy", input="typed\ntext")
        self.assertEqual((self.folder / "saved.norn").stat().st_mode & 0o777, 0o600)
        again = self.norn("replay", "--stats", "again.json", self.folder / "saved.norn",
                          input="other", env={})
        self.assertEqual(again.stdout, first.stdout)
        self.assertEqual(self.read_json("again.json")["digest"], stats["digest"])

    def test_listings_and_misses_are_pinned(self):
        self.write("old", "")
        first = self.norn("exec", "--save", "saved.norn", "--", "sh", "-c", "ls -l; ! test -e new")
        (self.folder / "old").unlink()
        self.write("new", "")
        self.assertEqual(self.norn("replay", "saved.norn").stdout, first.stdout)

    def test_a_changed_or_missing_input_is_named(self):
        data = self.write("data", "before")
        self.norn("exec", "--save", "saved.norn", "--", "cat", "data")
        self.write("data", "after!")
        self.assert_refused(["replay", "saved.norn"], 2, f"{data} has changed")
        data.unlink()
        self.assert_refused(["replay", "saved.norn"], 2, f"{data} is missing")
        self.write("data", "before")
        self.assertEqual(self.norn("replay", "saved.norn").stdout, "before")

    def test_a_rebuild_does_not_destroy_a_reproduction(self):
        program = self.write("program", "#!/bin/sh\necho old; exit 1\n", 0o755)
        self.search("--timelines", 1, "--", program, status=1)
        self.write("program", "#!/bin/sh\necho new\n", 0o755)
        self.assertEqual(self.norn("replay", FAILURE, status=1).stdout, "old\n")

        shutil.copy(self.folder / FAILURE, self.folder / "alone.norn")
        self.assert_refused(["replay", "alone.norn"], 2, f"{program} has changed")

    def test_a_closed_reader_is_not_a_divergence(self):
        self.norn("exec", "--save", "saved.norn", "--", "seq", 1_000_000)
        process = self.start(NORN, "replay", "saved.norn")
        process.stdout.readline()
        process.stdout.close()
        self.assertEqual((process.wait(), process.stderr.read()), (128 + 13, ""))

    def test_a_bad_file_gets_one_line(self):
        self.norn("exec", "--save", "saved.norn", "--", "true")
        good = (self.folder / "saved.norn").read_bytes()
        cases = [
            (b"", "is empty"),
            (b"#!/bin/sh\n" * 10, "is not a .norn file"),
            (good[:20], "is truncated"),
            (good[:-1], "is truncated"),
            (good + b"\0", "is damaged"),
            (good[:-9] + bytes([good[-9] ^ 1]) + good[-8:], "is damaged"),
            (good[:8] + struct.pack("<I", 999) + good[12:], "a newer norn"),
        ]
        for content, fragment in cases:
            with self.subTest(fragment):
                self.write("bad.norn", content)
                self.assert_refused(["replay", "bad.norn"], 2, fragment)
        self.assert_refused(["replay", "absent.norn"], 2, "No such file")
        self.assert_refused(["replay", "."], 2, "Is a directory")

"""The routine that writes every file."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import geoevent_nb as ge
from geoevent_nb.io.files.replacing import MANIFEST, replacing_file, replacing_folder, replacing_folders


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def write(path, content=b"old", **options):
    with replacing_file(path, **options) as draft:
        draft.write_bytes(content)


def fill(path, name="a.txt", **options):
    with replacing_folder(path, **options) as draft:
        (draft / name).write_bytes(b"ours")


def test_a_full_disk_leaves_the_old_file_and_its_sidecar(tmp_path):
    write(tmp_path / "a.csv")
    write(tmp_path / "a.csvt")
    with (
        pytest.raises(ge.InputError, match="Make room"),
        replacing_file(tmp_path / "a.csv", sidecars=[".csvt"]) as draft,
    ):
        draft.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "full")
    assert held(tmp_path) == {"a.csv": b"old", "a.csvt": b"old"}


def test_a_sidecar_comes_and_goes_with_its_file(tmp_path):
    with replacing_file(tmp_path / "a.csv", sidecars=[".csvt"]) as draft:
        draft.write_bytes(b"rows")
        draft.with_suffix(".csvt").write_bytes(b"types")
    assert held(tmp_path) == {"a.csv": b"rows", "a.csvt": b"types"}
    write(tmp_path / "a.csv", b"new", sidecars=[".csvt"])
    assert held(tmp_path) == {"a.csv": b"new"}


def test_a_sidecar_is_put_back_when_its_file_cannot_be_replaced(tmp_path):
    write(tmp_path / "a.csv")
    write(tmp_path / "a.csvt")
    with pytest.raises(ge.InputError), replacing_file(tmp_path / "a.csv", sidecars=[".csvt"]):
        pass  # With no draft, the move fails.
    assert held(tmp_path) == {"a.csv": b"old", "a.csvt": b"old"}


def test_an_update_does_not_undo_another_writers(tmp_path):
    write(path := tmp_path / "p.gpkg")
    with pytest.raises(ge.InputError, match="Another program"), replacing_file(path, update=True) as draft:
        assert draft.read_bytes() == b"old"
        write(path, b"theirs")
    assert held(tmp_path) == {"p.gpkg": b"theirs"}


def test_the_next_write_clears_what_a_killed_writer_left_but_not_a_living_ones(tmp_path):
    script = (
        "import os, sys; from pathlib import Path; from geoevent_nb.io.files.scratch import scratch_in\n"
        "with scratch_in(Path(sys.argv[1]), private=True) as scratch:\n"
        "    (scratch.new / 'half').touch(); Path(sys.argv[1], 'aside').rename(scratch.old / 'aside'); os._exit(9)"
    )
    write(tmp_path / "aside")
    (tmp_path / ".writing-projects").mkdir()
    with replacing_file(tmp_path / "living") as draft:
        draft.write_bytes(b"slow")
        root = Path(ge.__file__).parents[1]
        assert subprocess.run([sys.executable, "-c", script, tmp_path], cwd=root).returncode == 9
        write(tmp_path / "next")
    assert sorted(os.listdir(tmp_path)) == [".writing-projects", "aside", "living", "next"]


@pytest.mark.parametrize("url", ["s3://bucket/out", Path("s3://bucket/out"), "https://host/a.csv"])
@pytest.mark.parametrize("writer", [write, fill])
def test_a_url_is_refused(writer, url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ge.InputError, match="is a URL"):
        writer(url)
    assert not os.listdir(tmp_path)


def test_what_the_call_reads_is_not_replaced(tmp_path):
    fill(tmp_path / "out")
    source = tmp_path / "out" / ".." / "out" / "a.txt"
    for writer, target in ((write, tmp_path / "out" / "a.txt"), (fill, tmp_path / "out")):
        with pytest.raises(ge.InputError, match="This call reads"):
            writer(target, reading=[source])
    assert held(tmp_path) == {"out/a.txt": b"ours"}


def test_a_folder_of_ours_is_replaced_whole(tmp_path):
    fill(tmp_path / "out")
    (tmp_path / "out" / "Thumbs.db").touch()
    fill(tmp_path / "out", "b.txt")
    assert held(tmp_path) == {"out/b.txt": b"ours"}


@pytest.mark.parametrize("name", ["a.txt", "notes.txt", "sub/a.txt"])
def test_a_folder_that_someone_changed_is_not_replaced(tmp_path, name):
    fill(tmp_path / "out")
    write(tmp_path / "out" / name, b"theirs")
    with pytest.raises(ge.InputError, match=name):
        fill(tmp_path / "out")
    assert held(tmp_path)[f"out/{name}"] == b"theirs"


def test_a_file_that_arrives_during_the_run_stops_every_folder(tmp_path):
    with pytest.raises(ge.InputError, match="late"), replacing_folders(tmp_path, ["a", "b"]) as drafts:
        (drafts / "a" / "part").touch()
        write(tmp_path / "b" / "late")
    assert held(tmp_path) == {"b/late": b"old"}

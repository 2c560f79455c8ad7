"""`make install` gives a command that finds its library, and a manual page."""

from native import ROOT, run


def test_install_honours_prefix_and_destdir(tmp_path):
    stage = tmp_path / "stage"
    run(
        "make",
        "-C",
        ROOT,
        "--old-file=all",
        "--old-file=build/shunt",
        "install",
        f"DESTDIR={stage}",
        "PREFIX=/opt/shunt",
    )
    prefix = stage / "opt" / "shunt"
    assert run(prefix / "bin" / "shunt", "path") == f"{prefix}/lib/libshunt.so\n"
    manual = (prefix / "share" / "man" / "man1" / "shunt.1").read_text()
    assert run(prefix / "bin" / "shunt", "--version").strip() in manual
    assert ".SS shunt doctor\n" in manual
    assert ".B SHUNT_MODE\n" in manual

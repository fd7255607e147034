"""seeds.py TOOLS FOLDER: fills FOLDER/TARGET, for each fuzzer, from the project's own examples and tests."""

import hashlib
import re
import subprocess
import sys
import zipfile
from pathlib import Path

root = Path(__file__).resolve().parents[2]
tools, folder = (Path(argument).resolve() for argument in sys.argv[1:])
LONGEST = 4000


def add(target, *parts):
    seed = b"\0".join(part if isinstance(part, bytes) else part.encode() for part in parts)
    (folder / target).mkdir(parents=True, exist_ok=True)
    (folder / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def sections():
    """Gives the name and text of each file, and of each part of one that split-file would make."""
    for top in ("examples", "schedules", "test/lit", "test/property/schedules"):
        for path in sorted((root / top).rglob("*.*")):
            if path.suffix in (".xir", ".xtl", ".toml", ".test"):
                pieces = [path.name, *re.split(r"^#--- (.*)\n", path.read_text("utf-8"), flags=re.MULTILINE)]
                yield from zip(pieces[::2], pieces[1::2], strict=True)


def add_sources():
    for name, text in sections():
        target = {".xir": "xir", ".xtl": "xetal", ".toml": "schedule"}.get(Path(name).suffix)
        code = re.sub(r"^#.*\n| +# .*", "", text, flags=re.MULTILINE)
        if target and len(code) < LONGEST:
            add(target, code)
        if target == "xetal":
            for line in code.splitlines():
                add(target, line)
        for program in re.findall(r"^(?:.* :: )?(.*) ==> ", text, flags=re.MULTILINE):
            add("xir" if "%" in program else "xetal", program.replace("⏎", "\n"))
    for function in (
        "{ x n -> n 'r_ev p_ower x }",
        "{ x n -> '{ _r > 0 ? _r; n_eg _r } e_ach x * f_loat n }",
    ):
        add("xetal", "", function, "x:f32:2,3", "n:i32")
    add("xetal", '"a:" u_se< "Library"\na:t_wice n_umbers []N_GET "data.txt"')
    (folder / "Library.xtl").write_text("l:t_wice := { _r + _r }\n")
    (folder / "data.txt").write_text("1 2.5\n")


def compiled(program, *flags):
    bundle = folder / "seed.bundle"
    subprocess.run([tools / "xirc", "-", "-o", bundle, *flags], input=program.encode(), check=True)
    return bundle


def add_arrays():
    # The first four bytes are array.cpp's choices, here of the shape [2 3].
    for number, scalar in enumerate(("bool", "i32", "i64", "f32", "f64")):
        bundle = compiled(f"%x = const {scalar} [2 3] 1 0 1 1 0 0\noutput %x", "--target", "cpu")
        for name, extension in ((0, "csv"), (1, "npy"), (0, "xta"), (2, "bin"), (3, "txt")):
            path = folder / f"seed.{extension}"
            subprocess.run([tools / "xirrun", bundle, "--device=interp", f"--output=1={path}"], check=True)
            add("array", bytes([name, number, 2, 3]) + path.read_bytes())
    add("array", '\0\4\2\3\ufeffTitle\r\na;"b c";d\r\n-1.5e3;"+2";inf # note\r\nnan;.5;1e-400')


LOOP = """%x = input i64 [SIZE]\n%n = input i64 []\n%k = const i64 [] 1
%y = region repeat-dynamic %x %k %n {
%s = input i64 [SIZE]\n%c = input i64 []\n%m = input i64 []
%p = map add %s %c\n%t = lookup %p %s\noutput %t\n}
%z = concat %y %x\noutput %z\noutput %x"""


def add_bundles():
    for program, flags in (
        ("%x = input f64 [2]\n%y = map neg %x\noutput %y", ["--float=f32"]),
        (LOOP.replace("SIZE", "3"), ["--bind=x=0,2,1"]),
        (LOOP.replace("SIZE", "4000"), ["--bind=n=3"]),
        (LOOP.replace("SIZE", "4000"), []),
        ((root / "examples/kernels/adam.xir").read_text("utf-8"), []),
    ):
        bundle = compiled(program, "--target=gpu", *flags)
        add("bundle", bundle.read_bytes())
        with zipfile.ZipFile(bundle) as archive:
            files = {name: archive.read(name).replace(b"\0", b"0") for name in archive.namelist()}
        manifest = files.pop("manifest.json")
        needed = {
            name: b"" if Path(name).suffix in (".cl", ".spv", ".txt") else text
            for name, text in files.items()
        }
        add("bundle", manifest, *(part for pair in needed.items() for part in pair))


add_sources()
add_arrays()
add_bundles()

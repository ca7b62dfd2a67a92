"""Runs clang-tidy in parallel on the given sources, and on those that include a given header.

A source is skipped if it passed before with the same inputs: the same clang-tidy, configuration,
compiler flags, and contents of every file that it includes. The checkout's place is no input, so
clones share their results.
"""

import argparse
import functools
import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PRELUDE = ROOT / "scripts/lua_errors.inc"
KEEP_SECONDS = 30 * 24 * 3600


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def resolve(path: str) -> Path:
    return Path(path).resolve()


def find_includes(scanner: str, database: Path) -> dict[Path, set[Path]]:
    """Maps each source of the build to every file that it reads, itself included.

    Leaves out a source that cannot be preprocessed.
    """
    scan = subprocess.run(
        [scanner, f"--compilation-database={database}", "--format=experimental-full"],
        capture_output=True,
    )
    includes: dict[Path, set[Path]] = {}
    for unit in json.loads(scan.stdout or "{}").get("translation-units", []):
        for command in unit["commands"]:
            files = includes.setdefault(resolve(command["input-file"]), set())
            files.update(map(resolve, command["file-deps"]))
    return includes


def cache_key(tidy: Path, commands: list[str], files: set[Path]) -> str:
    folders = {folder for file in files if ROOT in file.parents for folder in file.parents}
    configs = {path for folder in folders if (path := folder / ".clang-tidy").exists()}
    inputs = files | configs | {tidy, PRELUDE, resolve(__file__)}
    lines = commands + [f"{path} {digest(path)}" for path in inputs]
    portable = sorted(line.replace(str(ROOT), "") for line in lines)
    return hashlib.sha256("\n".join(portable).encode()).hexdigest()


def forget_old_results(cache: Path) -> None:
    for stamp in cache.iterdir():
        if stamp.stat().st_mtime < time.time() - KEEP_SECONDS:
            stamp.unlink(missing_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llvm-version", required=True)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("files", type=resolve, nargs="+")
    options = parser.parse_args()

    program = f"clang-tidy-{options.llvm_version}"
    tidy = resolve(shutil.which(program) or sys.exit(f"{program} is not on PATH"))
    began = time.time()
    database = options.build / "compile_commands.json"
    commands: dict[Path, list[str]] = {}
    for entry in json.loads(database.read_text()):
        commands.setdefault(resolve(entry["file"]), []).append(entry["command"])
    includes = find_includes(f"clang-scan-deps-{options.llvm_version}", database)

    wanted = set(options.files)
    build = options.build.resolve()
    reads = {
        source: includes.get(source, {source}) for source in commands if build not in source.parents
    }
    sources = [source for source, files in reads.items() if files & wanted]
    # Those with the most headers take longest, and should not be left for last.
    sources.sort(key=lambda source: len(reads[source]), reverse=True)
    unread = wanted.difference(*reads.values())
    for file in sorted(unread):
        print(f"{os.path.relpath(file)}: error: no target compiles this file, so it is unchecked")

    def check(source: Path) -> bool:
        stamp = options.cache / cache_key(tidy, commands[source], reads[source])
        if not stamp.exists():
            started = time.monotonic()
            run = subprocess.run(
                [tidy, "--quiet", f"--extra-arg=-include{PRELUDE}", "-p", build, source],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
            report = f"{time.monotonic() - started:5.1f} s  {os.path.relpath(source)}\n"
            print(report + (run.stdout if run.returncode else ""), end="", flush=True)
            if run.returncode:
                return False
        # After an edit during this run, the key may not describe what was checked.
        if source in includes and all(file.stat().st_mtime < began for file in reads[source]):
            stamp.touch()
        return True

    options.cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(check, sources))
    forget_old_results(options.cache)
    print(f"clang-tidy: {sum(passed)} of {len(passed)} sources are clean")
    return 0 if all(passed) and not unread else 1


if __name__ == "__main__":
    sys.exit(main())

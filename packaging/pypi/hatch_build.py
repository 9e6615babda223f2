"""Puts the program that was built for the Rust target in `TARGET` into the wheel."""

import os

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PLATFORMS = {
    "aarch64-apple-darwin": "macosx_11_0_arm64",
    "aarch64-unknown-linux-gnu": "manylinux2014_aarch64",
    "x86_64-apple-darwin": "macosx_11_0_x86_64",
    "x86_64-pc-windows-gnu": "win_amd64",
    "x86_64-unknown-linux-gnu": "manylinux2014_x86_64",
}


class Binary(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, object]) -> None:
        tag = f"py3-none-{PLATFORMS[os.environ['TARGET']]}"
        program = os.path.basename(os.environ["PROGRAM"])
        build_data.update(tag=tag, pure_python=False, shared_scripts={program: program})

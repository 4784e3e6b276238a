"""The shell and tools for a plain `derivation`: pass `shell = SHELL, env = ENV, links = LINKS`."""

load("//bootstrap/v1/toolchain.star", _ENV = "ENV", _GCC_TRIPLE = "GCC_TRIPLE", _LINKS = "LINKS", _SHELL = "SHELL")

SHELL = _SHELL
ENV = _ENV
LINKS = _LINKS

# The compilers on ENV's PATH are called GCC_TRIPLE-gcc and GCC_TRIPLE-g++.
GCC_TRIPLE = _GCC_TRIPLE

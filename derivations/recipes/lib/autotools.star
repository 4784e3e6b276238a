"""The tools that write a `configure`, with the Perl that some of those run."""

autotools = conda(name = "autotools", lock = "locks/autotools.lock", specs = ["autoconf", "automake", "libtool", "perl"])

# Their default has -g, and no build here is run twice in one folder.
LEAN = ["CFLAGS=-O2", "--disable-static", "--disable-dependency-tracking"]

load("@rocm//stack.star", "OPTIONS", "stack")

# `rstore list` shows these. --gfx and --set KEY=VALUE overrule them.
defaults = dict(OPTIONS, CHOSEN)

def packages(options):
    return stack(
        options,
        # Whatever lies above a changed component is rebuilt with it.
        changes = {
            # "rocr": {"patches": [source("my-fix.patch")]},
            # "comgr": {"cmake": {"COMGR_BUILD_SHARED_LIBS": "ON"}},
            # "hip-runtime": {"source": download(urls = ["https://..."], sha256 = "...")},
        },
    )

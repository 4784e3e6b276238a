"""rocSPARSE."""

load("//lib/library.star", "math_library")

# Some headers say `extern "C"` to C too. Only its users include them from C.
_HEADERS_FOR_C = r"""
find $out/include -name '*.h' | while read -r header; do
  grep -q __cplusplus $header || sed -Ei 's/^(extern "C" \{|\})$/#ifdef __cplusplus\n&\n#endif/' $header
done
"""

def rocsparse(stack, packages):
    return math_library(
        stack,
        packages,
        name = "rocsparse",
        description = "Sparse linear algebra",
        deps = [packages["rocprim"], packages["rocblas"]],
        cmake = {"BUILD_FORTRAN_CLIENTS": "OFF"},
        phases = {"after_install": _HEADERS_FOR_C},
        time = ("8min", "12min"),
        consumer = source("consumer.c"),
    )

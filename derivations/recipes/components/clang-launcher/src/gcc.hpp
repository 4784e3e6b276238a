// The host's GCCs, whose C++ library and start files clang uses.
#pragma once

#include <glob.h>
#include <string.h>

#include "arguments.hpp"

// With the highest version first.
inline Words matching(const std::string &pattern) {
  glob_t found{};
  glob(pattern.c_str(), GLOB_BRACE, nullptr, &found);
  Words paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::ranges::stable_sort(paths, [](const std::string &a, const std::string &b) {
    return strverscmp(basename(a.c_str()), basename(b.c_str())) > 0;
  });
  return paths;
}

// Folders such as PREFIX/lib/gcc/TRIPLE/VERSION, in the order in which clang prefers them.
inline Words gccs_in(const Words &prefixes) {
  Words gccs;
  for (const std::string &prefix : prefixes)
    for (const std::string &gcc : matching(prefix + "/lib{,64}/gcc/x86_64*-linux{,-gnu}/[0-9]*"))
      if (!matching(gcc + "/crtbegin.o").empty())
        gccs.push_back(gcc);
  return gccs;
}

inline Words usual_prefixes(const std::string &sysroot) {
  if (!sysroot.empty())
    return {sysroot, sysroot + "/usr"};
  Words prefixes = matching("/opt/rh/gcc-toolset-*");
  for (std::string &prefix : prefixes)
    prefix += "/root/usr";
  prefixes.push_back("/usr");
  return prefixes;
}

inline bool has_cxx_headers(const std::string &gcc) {
  std::string version = basename(gcc.c_str());
  return !matching(gcc + "/{../../../../{,x86_64*/}include/c++/" + version + ",include/{c++,g++-v*}}/vector").empty();
}

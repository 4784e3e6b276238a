// Stands in clang's place, and adds what depends on the command line, which a .cfg file cannot.
//
// It runs clang-real beside itself. Its prefix is the one around it, and its settings are the
// lines "KEY VALUE" of launcher.settings there.

#include <unistd.h>

#include <cstdio>
#include <map>

#include "arguments.hpp"
#include "gcc.hpp"

namespace fs = std::filesystem;

namespace {

[[noreturn]] void fail(const std::string &problem) {
  std::fprintf(stderr, "%s: error: %s\n", program_invocation_short_name, problem.c_str());
  std::exit(1);
}

std::map<std::string, Words> read_settings(const fs::path &file) {
  std::map<std::string, Words> settings;
  std::ifstream lines(file);
  for (std::string key, value; std::getline(lines, key, ' ') && std::getline(lines, value);)
    settings[key].push_back(value);
  return settings;
}

Words default_gpus(const Arguments &arguments, const Words &gfx) {
  const std::string &targets = arguments.openmp_targets;
  bool is_for_openmp = targets.find("amdgcn") != targets.npos;
  Words words;
  if (arguments.names_gpu || !(arguments.has_hip || is_for_openmp))
    return words;
  for (const std::string &target : gfx) {
    if (targets.find(',') != targets.npos)
      words.push_back("-Xopenmp-target=amdgcn-amd-amdhsa");
    words.push_back("--offload-arch=" + target);
  }
  return words;
}

// Clang takes the newest GCC, though it may have come without its C++ library.
Words choose_gcc(const Arguments &arguments, const Words &host_gcc) {
  if (arguments.names_gcc || !arguments.is_for_host)
    return {};
  Words gccs = gccs_in(host_gcc.empty() ? usual_prefixes(arguments.sysroot) : host_gcc);
  auto whole = std::ranges::find_if(gccs, has_cxx_headers);
  if (host_gcc.empty())
    return whole == gccs.end() || whole == gccs.begin() ? Words() : Words{"--gcc-install-dir=" + *whole};
  if (gccs.empty() || (whole == gccs.end() && arguments.has_cxx))
    fail("this SDK was built with host_gcc=" + host_gcc[0] + ", where this host has no GCC" +
         (gccs.empty() ? "" : " with C++ headers") +
         "; install one there, build the SDK with another host_gcc, or pass --gcc-toolchain=PREFIX");
  return {"--gcc-install-dir=" + (whole == gccs.end() ? gccs[0] : *whole)};
}

// A program's run path starts with the prefix, which may be a generation that is collected while
// its members stay. So the folders in which the program's libraries really lie come too.
Words lasting_run_path(const Arguments &arguments, const std::string &prefix) {
  Words folders = matching(prefix + "/lib{,/llvm/lib,/llvm/lib/clang/*/lib/linux}");
  Words libraries = arguments.libraries, words;
  if (arguments.has_hip)
    libraries.push_back("libamdhip64.so");
  if (arguments.has_openmp)
    libraries.push_back("libomp.so");
  if (arguments.has_shared_sanitizer)
    libraries.push_back("libclang_rt.asan-x86_64.so");
  for (const std::string &library : libraries)
    for (fs::path folder : folders) {
      std::error_code error;
      fs::path real = fs::canonical(folder / fs::path(library).filename(), error);
      std::string word = "-Wl,-rpath," + real.parent_path().string();
      if (!error && std::ranges::find(words, word) == words.end())
        words.push_back(word);
    }
  // Clang adds those of its .cfg files last.
  if (!words.empty())
    words.insert(words.begin(), "-Wl,-rpath," + prefix + "/lib/llvm/lib,-rpath," + prefix + "/lib");
  return words;
}

Words quietly(Words words) {
  words.insert(words.begin(), "--start-no-unused-arguments");
  words.push_back("--end-no-unused-arguments");
  return words;
}

Words complete(const Words &typed, const fs::path &folder) {
  // Clang's own tools call it with every setting already made.
  if (typed.empty() || typed[0].starts_with("-cc1") || typed[0] == "--no-default-config")
    return typed;
  auto settings = read_settings(folder / "launcher.settings");
  auto files = std::ranges::find(typed, "--");
  Arguments arguments(Words(typed.begin(), files), settings["ignore"]);
  if (const char *edits = std::getenv("CCC_OVERRIDE_OPTIONS"))
    arguments.note_choices(edits);

  // Of two settings the later wins, and of two folders the earlier: the user's, both times.
  std::string prefix = folder.parent_path().parent_path().parent_path();
  Words before = default_gpus(arguments, settings["gfx"]), after;
  append(before, choose_gcc(arguments, settings["gcc"]));
  if (fs::exists(prefix + "/share/hip/version"))
    append(before, {"--rocm-path=" + prefix, "--hip-path=" + prefix});
  if (arguments.is_for_host) {
    // Clang's own folders come after the host's, and after LIBRARY_PATH.
    after = {"-L" + prefix + "/lib/llvm/lib", "-L" + prefix + "/lib"};
    if (arguments.wants_system_headers)
      append(after, {"-isystem", prefix + "/include"});
    if (arguments.links && arguments.has_input)
      append(after, lasting_run_path(arguments, prefix));
  }
  Words words = quietly(before);
  append(words, arguments.mended);
  append(words, quietly(after));
  words.insert(words.end(), files, typed.end());
  return words;
}

} // namespace

int main(int count, char **typed) {
  fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  Words words = complete(Words(typed + 1, typed + count), folder);
  // By the name under which it was called, clang knows whether it is clang++.
  std::vector<char *> command = {typed[0]};
  for (std::string &word : words)
    command.push_back(word.data());
  command.push_back(nullptr);
  fs::path clang = folder / "clang-real";
  execv(clang.c_str(), command.data());
  fail("cannot run " + clang.string() + ": " + strerror(errno));
}

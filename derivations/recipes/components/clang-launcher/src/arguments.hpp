// Reads a command line of clang's, mends what clang would get wrong, and notes what it asks for.
#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

using Words = std::vector<std::string>;

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

inline void append(Words &words, const Words &more) {
  words.insert(words.end(), more.begin(), more.end());
}

// The words of a response file, quoted as for GCC.
inline Words words_in(const std::string &file) {
  std::ifstream text(file);
  Words words;
  bool is_in_word = false;
  for (char c, quote = 0; text.get(c);) {
    if (!quote && std::isspace(static_cast<unsigned char>(c))) {
      is_in_word = false;
      continue;
    }
    if (!is_in_word)
      words.emplace_back();
    is_in_word = true;
    if (c == '\\' && text.get(c))
      words.back() += c;
    else if (quote ? c == quote : c == '"' || c == '\'')
      quote = quote ? 0 : c;
    else
      words.back() += c;
  }
  return words;
}

class Arguments {
public:
  Words mended;
  std::string sysroot, openmp_targets;
  // What -l names, as files, and the shared libraries that are given by path.
  Words libraries;
  bool is_for_host = true, links = true, wants_system_headers = true;
  bool has_input = false, has_cxx = false, has_hip = false, has_openmp = false, has_shared_sanitizer = false;
  bool names_gpu = false, names_gcc = false;

  // An `ignored` option that ends in `=` takes any value.
  Arguments(const Words &typed, const Words &ignored) : ignored(ignored) { mended = mend(typed, 0); }

  // For options that reach clang in another way than by the command line.
  void note_choices(std::string_view text) {
    auto has = [&](const char *part) { return text.find(part) != text.npos; };
    names_gpu |= has("--offload-arch=") || has("--offload=") || has("--cuda-gpu-arch=") || has("-march=gfx");
    names_gcc |= has("--gcc-toolchain=") || has("--gcc-install-dir=") || has("--gcc-triple=");
  }

private:
  const Words &ignored;
  // What the last -x said, and what clang has last been told.
  std::string language = "none", in_force = "none";

  Words mend(const Words &typed, int depth) {
    Words words;
    for (size_t at = 0; at < typed.size(); at++) {
      const std::string &word = typed[at];
      if (takes_value(word) && at + 1 < typed.size())
        append(words, option_and_value(word, typed[++at]));
      else if (word.starts_with('-') && word != "-")
        append(words, option(word));
      // Clang reports a file that includes itself.
      else if (word.starts_with('@') && depth < 20)
        append(words, response_file(word, depth));
      else
        append(words, input(word));
    }
    return words;
  }

  static bool takes_value(const std::string &word) {
    if (word.starts_with("-X"))
      return word.starts_with("-Xopenmp-target") || word.find('=') == word.npos;
    return is_one_of(word, {"--config", "--output", "--param", "--sysroot", "-B", "-D", "-I", "-L", "-MF", "-MJ",
                            "-MQ", "-MT", "-T", "-U", "-dumpdir", "-e", "-idirafter", "-imacros", "-include",
                            "-include-pch", "-iquote", "-isysroot", "-isystem", "-l", "-mllvm", "-o",
                            "-resource-dir", "-rpath", "-target", "-u", "-x", "-z"});
  }

  bool is_ignored(const std::string &word) const {
    return std::ranges::any_of(ignored, [&](const std::string &name) {
      return name.ends_with('=') ? word.starts_with(name) : word == name;
    });
  }

  // Of a list, clang builds HIP for the first alone.
  Words one_for_each_gpu(const std::string &word) {
    if (!word.starts_with("--offload-arch=") && !word.starts_with("--cuda-gpu-arch=")) {
      note_choices(word);
      return {word};
    }
    Words words;
    for (size_t start = word.find('=') + 1, end; start < word.size(); start = end + 1) {
      end = std::min(word.find(',', start), word.size());
      if (end > start)
        words.push_back("--offload-arch=" + word.substr(start, end - start));
    }
    names_gpu |= !words.empty();
    return words;
  }

  Words option_and_value(const std::string &name, const std::string &value) {
    if (name == "-mllvm" && is_ignored(name + " " + value.substr(value.starts_with("--"))))
      return {};
    if (name.starts_with("-Xarch_") || name.starts_with("-Xopenmp-target")) {
      Words words;
      for (const std::string &each : is_ignored(value) ? Words() : one_for_each_gpu(value))
        append(words, {name, each});
      return words;
    }
    if (is_one_of(name, {"-x", "-l"}))
      option(name + value);
    else if (is_one_of(name, {"--config", "--sysroot"}))
      option(name + "=" + value);
    else if (name == "-target")
      option("--target=" + value);
    return {name, value};
  }

  Words option(const std::string &word) {
    if (is_ignored(word))
      return {};
    std::string value = word.substr(word.find('=') + 1);
    if (word.starts_with("-x"))
      language = in_force = word.substr(2);
    else if (word.starts_with("-l"))
      libraries.push_back("lib" + word.substr(2) + ".so");
    else if (word.starts_with("--sysroot="))
      sysroot = value;
    else if (word.starts_with("--target="))
      is_for_host = value.starts_with("x86_64");
    else if (word.starts_with("-fopenmp-targets=") || word.starts_with("--offload-targets="))
      openmp_targets = value;
    else if (word.starts_with("--config="))
      std::ranges::for_each(words_in(value), [&](const std::string &each) { note_choices(each); });
    has_hip |= is_one_of(word, {"--hip-link", "--hipstdpar"});
    has_openmp |= is_one_of(word, {"-fopenmp", "-fopenmp=libomp"});
    has_shared_sanitizer |= is_one_of(word, {"-shared-libasan", "-shared-libsan"});
    wants_system_headers &= !is_one_of(word, {"-nostdinc", "-nostdlibinc"});
    links &= !is_one_of(word, {"--analyze", "--cuda-device-only", "--emit-static-lib", "--offload-device-only",
                               "--precompile", "-E", "-M", "-MM", "-S", "-c", "-emit-ast", "-fsyntax-only", "-r"});
    return one_for_each_gpu(word);
  }

  // It stays a file unless it has to change, since it may be too long for a command line.
  Words response_file(const std::string &word, int depth) {
    std::error_code error;
    auto status = std::filesystem::status(word.substr(1), error);
    if (error)
      return {word};
    Words held = words_in(word.substr(1)), changed = mend(held, depth + 1);
    return changed == held && !is_fifo(status) ? Words{word} : changed;
  }

  Words input(const std::string &word) {
    has_input = true;
    std::filesystem::path file = word;
    std::string ending = file.extension();
    bool is_shared = ending == ".so" || fnmatch("*.so.[0-9]*", file.filename().c_str(), 0) == 0;
    if (is_shared)
      libraries.push_back(word);
    // hipcc puts -x before each source, and clang would take all later files for sources too.
    bool is_binary = is_shared || is_one_of(ending, {".a", ".lo", ".o", ".obj"});
    Words words = {word};
    if (std::string wanted = is_binary ? "none" : language; wanted != in_force)
      words = {"-x", in_force = wanted, word};
    if (is_binary)
      return words;
    bool by_ending = language == "none";
    has_hip |= by_ending ? is_one_of(ending, {".hip", ".hipi"}) : language.starts_with("hip");
    has_cxx |= by_ending ? is_one_of(ending, {".C", ".cc", ".cpp", ".cxx", ".hip"}) : is_one_of(language, {"c++", "hip"});
    links &= !(by_ending ? is_one_of(ending, {".h", ".hh", ".hpp", ".hxx"}) : language.ends_with("-header"));
    return words;
  }
};

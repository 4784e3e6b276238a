// Needs the C++ library, and its unwinder.
#include <iostream>
#include <stdexcept>

int main() {
  try {
    throw std::runtime_error("hello");
  } catch (const std::exception &error) {
    std::cout << error.what() << '\n';
    return 0;
  }
  return 1;
}

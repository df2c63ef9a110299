// C++ streams, and the corners of C's.
#include <cstdio>
#include <cwchar>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

int main() {
  std::ofstream text("text.out");
  for (int line = 0; line < 20000; line++) text << line << ' ' << line / 7.0 << '\n';
  std::cout << text.tellp() << '\n';
  text.close();
  std::ofstream("text.out", std::ios::app) << "the end" << std::endl;

  std::vector<double> field(100000, 0.25);
  std::fstream binary("binary.out", std::ios::in | std::ios::out | std::ios::trunc | std::ios::binary);
  binary.write(reinterpret_cast<char *>(field.data()), field.size() * sizeof(double));
  binary.seekp(16) << "header";
  std::string word(6, ' ');
  binary.seekg(16).read(word.data(), 6);
  std::cout << word << ' ' << binary.seekg(0, std::ios::end).tellg() << std::endl;

  FILE *wide = std::fopen("wide.out", "w");
  for (int line = 0; line < 5000; line++) std::fwprintf(wide, L"wide %d\n", line);
  wide = std::freopen("reopened.out", "w", wide);
  std::fputs("left for exit to flush\n", wide);

  if (!std::freopen("stdout.out", "w", stdout)) return 1;
  for (int line = 0; line < 5000; line++) std::printf("redirected %d\n", line);
}

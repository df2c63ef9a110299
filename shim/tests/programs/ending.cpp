// Leaves results in buffers that only destructors write out.
#include <fstream>
#include <iostream>

#include "check.h"

static std::ofstream results("results");

int main() {
    std::ios::sync_with_stdio(false);
    MPI_Init(nullptr, nullptr);
    MPI_Finalize();
    results << "from C++\n";
    std::cout << "done\n";
}

/* Has no MPI until it loads a plugin privately: loader [PLUGIN [bypass]] */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv) {
    int (*is_initialized)(int *) = dlsym(RTLD_DEFAULT, "MPI_Initialized");
    int initialized = 1;
    if (is_initialized && (is_initialized(&initialized) || initialized)) return 1;
    if (argc < 2) return 0;
    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (argc > 2) ((int (*)(int *, char ***))dlsym(plugin, "MPI_Init"))(NULL, NULL);
    ((void (*)(void))dlsym(plugin, "run"))();
    return 0;
}

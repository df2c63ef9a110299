// The subroutines of the services that take any type and rank. output.F90 and checkpoint.F90 declare them.
#include "descriptors.h"

static fatnode_segment segment_of(const CFI_cdesc_t *data, const fatnode_array *array, const fatnode_mode *mode) {
    return (fatnode_segment){mode ? *mode : FATNODE_COPY, data->base_addr, 0, array};
}

void fatnode_f_write(const fatnode_variable *variable, const CFI_cdesc_t *step, const CFI_cdesc_t *data,
                     const fatnode_mode *mode, int *ierror) {
    const fatnode_array array = array_of(data);
    int64_t number;
    if (step->rank != 0) TRY(misuse("fatnode_write: `step` must be one integer"));
    TRY(integer_of(step, 0, "step", &number));
    report(fatnode_write(*variable, number, segment_of(data, &array, mode)), ierror);
}

void fatnode_f_write_constant(const fatnode_variable *variable, const CFI_cdesc_t *data, int *ierror) {
    const fatnode_array array = array_of(data);
    report(fatnode_write_constant(*variable, segment_of(data, &array, NULL)), ierror);
}

void fatnode_f_read(const fatnode_prefetched *prefetched, CFI_cdesc_t *data, int *ierror) {
    const fatnode_array array = array_of(data);
    report(fatnode_read(*prefetched, segment_of(data, &array, NULL)), ierror);
}

// `element` is FATNODE_BYTES unless the caller knows more than the descriptor.
int fatnode_f_protect(fatnode_checkpoints checkpoints, const char *name, const CFI_cdesc_t *data, fatnode_type element,
                      const fatnode_mode *mode, const fatnode_layout *layout, int replicated) {
    fatnode_array array = array_of(data);
    if (element != FATNODE_BYTES) array.element = element;
    if (replicated) return fatnode_protect_replicated(checkpoints, name, array.element, segment_of(data, &array, mode));
    return fatnode_protect(checkpoints, name, array.element, segment_of(data, &array, mode), layout);
}

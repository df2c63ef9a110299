// Reads Fortran's array descriptors, whose layout differs between compilers, and reports errors in Fortran's way.
#pragma once

#include <ISO_Fortran_binding.h>
#include <fatnode.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Leaves the subroutine if `call` fails.
#define TRY(call) \
    do { \
        int status_ = (call); \
        if (status_ != FATNODE_OK) { \
            report(status_, ierror); \
            return; \
        } \
    } while (0)

// Without `ierror`, an error ends the job.
static inline void report(int status, int *ierror) {
    if (ierror) *ierror = status;
    else if (status != FATNODE_OK) fatnode_check(status);
}

__attribute__((cold, unused, format(printf, 1, 2))) static int misuse(const char *format, ...) {
    char message[256];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    return fatnode_set_error(FATNODE_ERROR_USAGE, message);
}

static inline fatnode_type element_of(const CFI_cdesc_t *array) {
    // Not a switch: a compiler may give several of these names one value.
    const CFI_type_t type = array->type;
    if (type == CFI_type_double) return FATNODE_DOUBLE;
    if (type == CFI_type_float) return FATNODE_FLOAT;
    if (type == CFI_type_int32_t || type == CFI_type_int) return FATNODE_INT32;
    if (type == CFI_type_int64_t || type == CFI_type_long_long) return FATNODE_INT64;
    if (type == CFI_type_int16_t || type == CFI_type_short) return FATNODE_INT16;
    if (type == CFI_type_int8_t || type == CFI_type_signed_char) return FATNODE_INT8;
    if (type == CFI_type_double_Complex) return FATNODE_DOUBLE_COMPLEX;
    return type == CFI_type_float_Complex ? FATNODE_FLOAT_COMPLEX : FATNODE_BYTES;
}

static inline fatnode_array array_of(const CFI_cdesc_t *array) {
    fatnode_array found = {.element = element_of(array), .rank = array->rank, .element_size = array->elem_len};
    for (int axis = 0; axis < array->rank; axis++) {
        found.extent[axis] = (size_t)array->dim[axis].extent;
        found.stride[axis] = array->dim[axis].sm;
    }
    return found;
}

static inline size_t count_of(const CFI_cdesc_t *array) {
    size_t count = array ? 1 : 0;
    for (int axis = 0; array && axis < array->rank; axis++) count *= (size_t)array->dim[axis].extent;
    return count;
}

// These two are for contiguous arguments, which may be absent.
static inline size_t size_of(const CFI_cdesc_t *array) { return array ? count_of(array) * array->elem_len : 0; }
static inline void *start_of(const CFI_cdesc_t *array) { return array ? array->base_addr : NULL; }

// Element `index` of contiguous integers of any kind.
static inline int integer_of(const CFI_cdesc_t *list, size_t index, const char *name, int64_t *value) {
    switch (element_of(list)) {
    case FATNODE_INT8: *value = ((const int8_t *)list->base_addr)[index]; return FATNODE_OK;
    case FATNODE_INT16: *value = ((const int16_t *)list->base_addr)[index]; return FATNODE_OK;
    case FATNODE_INT32: *value = ((const int32_t *)list->base_addr)[index]; return FATNODE_OK;
    case FATNODE_INT64: *value = ((const int64_t *)list->base_addr)[index]; return FATNODE_OK;
    default: *value = 0; return misuse("`%s` must be of type integer", name);
    }
}

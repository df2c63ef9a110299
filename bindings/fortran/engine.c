// The subroutines of module `fatnode` that take any type and rank, or a communicator. arrays.F90 declares them.
#include "descriptors.h"

typedef struct {
    fatnode_mode mode;
    void *data;
    fatnode_array array;
} described;

described fatnode_f_segment(const CFI_cdesc_t *data, fatnode_mode mode) {
    return (described){mode, data->base_addr, array_of(data)};
}

int fatnode_f_split(fatnode_offload offload, MPI_Fint comm, MPI_Fint *compute) {
    int started, ended;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (!started || ended) return misuse("fatnode_split: MPI is not running: initialise it first");
    MPI_Comm found;
    int status = fatnode_split(offload, MPI_Comm_f2c(comm), &found);
    *compute = MPI_Comm_c2f(found);
    return status;
}

// The size of MPI_COMM_NULL is 0.
void fatnode_f_place(MPI_Fint comm, int *rank, int *size) {
    *rank = *size = 0;
    if (MPI_Comm_f2c(comm) == MPI_COMM_NULL) return;
    MPI_Comm_rank(MPI_Comm_f2c(comm), rank);
    MPI_Comm_size(MPI_Comm_f2c(comm), size);
}

int fatnode_f_run_collective(const fatnode_call *calls, size_t count, MPI_Fint servers, void *procedure);

static int run_collective(const fatnode_call *calls, size_t count, MPI_Comm servers, void *procedure) {
    static const fatnode_call none = FATNODE_NONE;
    return fatnode_f_run_collective(count ? calls : &none, count, MPI_Comm_c2f(servers), procedure);
}

int fatnode_f_register_collective(fatnode_offload offload, const char *name, void *procedure,
                                  fatnode_handler *handler) {
    return fatnode_register_collective(offload, name, run_collective, procedure, handler);
}

int fatnode_f_measure_overlap(MPI_Fint comm, size_t repeats, fatnode_action start, fatnode_action compute,
                              fatnode_action wait, void *context, fatnode_overlap *overlap) {
    return fatnode_measure_overlap(MPI_Comm_f2c(comm), repeats, start, compute, wait, context, overlap);
}

__attribute__((noinline)) static int start_with_data(fatnode_handler handler, const CFI_cdesc_t *arguments,
                                                     const CFI_cdesc_t *data, fatnode_request *request,
                                                     fatnode_mode mode, const CFI_cdesc_t *segments) {
    const described *more = start_of(segments);
    const fatnode_array array = data ? array_of(data) : (fatnode_array){0};
    fatnode_segment *all = malloc((1 + count_of(segments)) * sizeof *all), *end = all;
    if (!all) return fatnode_set_error(FATNODE_ERROR_MEMORY, "fatnode_start: out of memory");
    if (data) *end++ = (fatnode_segment){mode, data->base_addr, 0, &array};
    for (size_t i = 0; i < count_of(segments); i++)
        *end++ = (fatnode_segment){more[i].mode, more[i].data, 0, &more[i].array};
    int status = fatnode_start(handler, start_of(arguments), size_of(arguments), all, (size_t)(end - all), request);
    free(all);
    return status;
}

void fatnode_f_start(const fatnode_handler *handler, const CFI_cdesc_t *arguments, const CFI_cdesc_t *data,
                     fatnode_request *request, const fatnode_mode *mode, const CFI_cdesc_t *segments, int *ierror) {
    if (data || segments)
        report(start_with_data(*handler, arguments, data, request, mode ? *mode : FATNODE_COPY, segments), ierror);
    else
        report(fatnode_start(*handler, start_of(arguments), size_of(arguments), NULL, 0, request), ierror);
}

void fatnode_f_wait(fatnode_request *request, CFI_cdesc_t *reply, size_t *bytes, int *ierror) {
    if (reply) report(fatnode_wait_reply(request, reply->base_addr, size_of(reply), bytes), ierror);
    else report(fatnode_wait(request), ierror);
}

void fatnode_f_arguments(const fatnode_call *call, CFI_cdesc_t *arguments, int *ierror) {
    report(fatnode_arguments(*call, arguments->base_addr, size_of(arguments)), ierror);
}

void fatnode_f_reply(const fatnode_call *call, const CFI_cdesc_t *reply, int *ierror) {
    report(fatnode_reply(*call, reply->base_addr, size_of(reply)), ierror);
}

void fatnode_f_free(CFI_cdesc_t *buffer, int *ierror) { report(fatnode_free(buffer->base_addr), ierror); }

static int point(CFI_cdesc_t *pointer, void *data, const CFI_index_t *extents, const CFI_index_t *lower) {
    CFI_CDESC_T(CFI_MAX_RANK) room;
    CFI_cdesc_t *target = (CFI_cdesc_t *)&room;
    if (CFI_establish(target, data, CFI_attribute_pointer, pointer->type, pointer->elem_len, pointer->rank, extents) ||
        CFI_setpointer(pointer, target, lower))
        return misuse("the Fortran library cannot set the pointer");
    return FATNODE_OK;
}

static void alloc(const fatnode_offload *offload, CFI_cdesc_t *buffer, const CFI_cdesc_t *shape,
                  const CFI_cdesc_t *lower, int *ierror) {
    CFI_index_t extents[CFI_MAX_RANK], bounds[CFI_MAX_RANK];
    size_t size = buffer->elem_len, rank = (size_t)buffer->rank;
    if (count_of(shape) != rank || (lower && count_of(lower) != rank))
        TRY(misuse("fatnode_alloc: `shape` and `lower` need %zu values, one for each axis of the pointer", rank));
    for (size_t axis = 0; axis < rank; axis++) {
        int64_t extent, bound = 1;
        TRY(integer_of(shape, axis, "shape", &extent));
        if (lower) TRY(integer_of(lower, axis, "lower", &bound));
        extents[axis] = extent < 0 ? 0 : extent, bounds[axis] = bound;
        if (__builtin_mul_overflow(size, extents[axis], &size)) size = SIZE_MAX;
    }
    void *data;
    TRY(fatnode_alloc(*offload, size, &data));
    report(point(buffer, data, extents, bounds), ierror);
}

// A pointer gets the client's shape if it has that rank, and all elements in a row if it has one axis.
static int point_at(CFI_cdesc_t *pointer, const fatnode_segment *segment, const char *what, int index) {
    const fatnode_array *sent = segment->array;
    CFI_index_t extents[CFI_MAX_RANK] = {(CFI_index_t)(segment->size / pointer->elem_len)}, bounds[CFI_MAX_RANK];
    if (sent ? sent->element != element_of(pointer) : segment->size % pointer->elem_len != 0)
        return misuse("%s %d has another type or kind than the pointer", what, index);
    if (pointer->rank != 1 && (!sent || sent->rank != pointer->rank))
        return misuse("%s %d has rank %d, and the pointer rank %d", what, index, sent ? sent->rank : 1, pointer->rank);
    for (int axis = 0; axis < pointer->rank; axis++) {
        bounds[axis] = 1;
        if (pointer->rank != 1) extents[axis] = (CFI_index_t)sent->extent[axis];
    }
    return point(pointer, segment->data, extents, bounds);
}

static int find(fatnode_call call, int is_output, int index, fatnode_segment *segment) {
    fatnode_call_info info;
    int status = fatnode_get_info(call, &info);
    if (status != FATNODE_OK) return status;
    size_t count = is_output ? info.outputs : info.inputs;
    if (index < 1 || (size_t)index > count)
        return misuse("the call has no %s %d: the client passed %zu", is_output ? "output" : "input", index, count);
    return (is_output ? fatnode_get_output : fatnode_get_input)(call, (size_t)index - 1, segment);
}

static void input(const fatnode_call *call, int index, CFI_cdesc_t *pointer, int *ierror) {
    fatnode_segment segment;
    TRY(find(*call, 0, index, &segment));
    report(point_at(pointer, &segment, "input", index), ierror);
}

static void output(const fatnode_call *call, int index, CFI_cdesc_t *pointer, int *ierror) {
    fatnode_segment segment;
    TRY(find(*call, 1, index, &segment));
    report(point_at(pointer, &segment, "output", index), ierror);
}

int fatnode_f_address(fatnode_call call, int is_output, int index, void **address, size_t *bytes) {
    fatnode_segment segment = {0};
    int status = find(call, is_output, index, &segment);
    *address = segment.data, *bytes = segment.size;
    return status;
}

// A pointer cannot have an assumed type, so Fortran needs a name for each kind.
#define NAME(function, kind) \
    extern __typeof__(function) fatnode_f_##function##_##kind __attribute__((alias(#function)));
#define KIND(kind) NAME(alloc, kind) NAME(input, kind) NAME(output, kind)
KIND(i8) KIND(i16) KIND(i32) KIND(i64) KIND(r32) KIND(r64) KIND(c32) KIND(c64)

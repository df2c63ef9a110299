// fatnode's interface for C and C++. Generated from its source; do not edit.
//
// Functions return FATNODE_OK or an error code, and fatnode_last_error() then has the message.
// A handle belongs to the thread that made it. Null pointers, stale handles and calls out of order are errors.
// A pointer may be NULL only where that is said, or where its size or count is 0.
// A C++ exception must not leave a function that fatnode calls.

#ifndef FATNODE_H
#define FATNODE_H


#include <stddef.h>
#include <stdint.h>

// Open MPI's own C++ bindings do not pass -Wextra.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wcast-function-type"
#include <mpi.h>
#pragma GCC diagnostic pop

// The most axes of a `fatnode_array`, as in Fortran.
#define FATNODE_MAX_RANK 15

// A route: the client's own server. This is the default.
#define FATNODE_HOME -1

// A route: the server of this node with the least work.
#define FATNODE_LEAST_BUSY -2

// In a list of indices, an entry that is in memory but does not belong to this rank.
#define FATNODE_GHOST SIZE_MAX

// A handle of any kind that stands for nothing.
#define FATNODE_NONE 0

// Success.
#define FATNODE_OK 0

// A null pointer, a stale handle, a call out of order, or anything else that cannot be done.
#define FATNODE_ERROR_USAGE 1

// A handler or a service failed on a server.
#define FATNODE_ERROR_HANDLER 2

// A server is gone, or has lost work.
#define FATNODE_ERROR_SERVER 3

// The node's buffer budget has no room.
#define FATNODE_ERROR_MEMORY 4

// Setting up failed, on all ranks.
#define FATNODE_ERROR_SETUP 5

// The operating system refused.
#define FATNODE_ERROR_SYSTEM 6

// A fault in fatnode, or its memory has been overwritten.
#define FATNODE_ERROR_INTERNAL 7

// The engine on one rank. It collects handlers until `fatnode_split`, and is then a client until `fatnode_finish`.
typedef uint64_t fatnode_offload;

// A call as its handler sees it. It is stale once it has been answered, and so are pointers to its data.
typedef uint64_t fatnode_call;

// Who made a call, and what came with it.
typedef struct fatnode_call_info {
    // The caller's rank in the communicator that was split.
    int client;
    // The number of this server.
    int server;
    // The bytes of arguments.
    size_t arguments_size;
    // How many segments the client copied, shared or lent.
    size_t inputs;
    // How many segments the client wants filled or updated.
    size_t outputs;
} fatnode_call_info;

// How data is handed over.
typedef int fatnode_mode;

// The type of an array's elements.
typedef int fatnode_type;

// Describes an array, or a section of one. Its elements are handed over with the first axis running fastest.
typedef struct fatnode_array {
    // The type of the elements.
    fatnode_type element;
    // How many axes there are.
    int rank;
    // The bytes in one element.
    size_t element_size;
    // The length of each axis.
    size_t extent[FATNODE_MAX_RANK];
    // The bytes from one index of each axis to the next.
    ptrdiff_t stride[FATNODE_MAX_RANK];
} fatnode_array;

// One piece of bulk data.
typedef struct fatnode_segment {
    // How it is handed over.
    fatnode_mode mode;
    // Its first byte, or the first element of `array`.
    void *data;
    // Its size in bytes. A client need not set it if there is an `array`.
    size_t size;
    // NULL, or the elements' type and places. The handler gets the same shape, without gaps.
    const struct fatnode_array *array;
} fatnode_segment;

// A handler. It returns FATNODE_OK, or anything else to fail the call. With no server rank, it runs on a thread.
typedef int (*fatnode_function)(fatnode_call call, void *context);

// The choices for checkpoints. All may be 0 or NULL, and the launch overrides them.
typedef struct fatnode_checkpoint_options {
    // A directory on each node's own disk, or in its memory.
    const char *local_dir;
    // What this rank's node may be lost with, such as its rack.
    const char *failure_domain;
    // For node-local checkpoints: "none", "partner" or "parity:M".
    const char *redundancy;
    // "DIR" or "DIR:STEP", to restore from until this directory has a checkpoint of its own.
    const char *restore_from;
    // Flushes only every so many node-local checkpoints to the shared directory, and the last.
    int global_every;
    // Keeps every so many checkpoints for good.
    int keep_every;
    // How many checkpoints of only the changed blocks follow each full one.
    int differential;
    // Whether servers compress what they write.
    int compress;
    // The seconds from one checkpoint until the next is due.
    double interval_s;
    // The job's mean time between failures, for Daly's interval.
    double mtbf_s;
    // How long the program may run.
    double time_limit_s;
} fatnode_checkpoint_options;

// An open checkpoint directory, with the regions that it protects. All clients make the same calls on it in the same
// order, apart from protecting and saving single regions, reclaiming, and waiting.
typedef uint64_t fatnode_checkpoints;

// What a client has handed over, and the seconds that it stood still, by cause.
typedef struct fatnode_stats {
    // Calls started.
    uint64_t calls;
    // Bulk data handed to servers.
    uint64_t bytes_sent;
    // Bulk data that servers were asked to fill in.
    uint64_t bytes_received;
    // The servers' time on this client's answered calls.
    double server_busy_s;
    // Copying, and telling the server.
    double hand_off_s;
    // The first use of pool pages.
    double fresh_memory_s;
    // Waiting for memory.
    double pool_full_s;
    // Waiting because too many calls were in flight.
    double queue_full_s;
    // Waiting for requests.
    double wait_s;
} fatnode_stats;

// A registered function, and the route to its server.
typedef uint64_t fatnode_handler;

// A collective handler. It gets the calls of this server's clients in rank order, and a communicator of all servers.
typedef int (*fatnode_collective_function)(const fatnode_call *calls, size_t count, MPI_Comm servers, void *context);

// Runs between calls. It sets `*more` to be called again within 200 microseconds, not within a tenth of a second.
typedef int (*fatnode_poll_hook)(int *more, void *context);

// Runs once on each server, when all clients have finished.
typedef int (*fatnode_finish_hook)(void *context);

// The form of files.
typedef int fatnode_format;

// What to do about files that are there already.
typedef int fatnode_existing;

// Text, as in `{"title", "A run"}`, or numbers, as in `{"range", NULL, FATNODE_DOUBLE, range, 2}`.
typedef struct fatnode_attribute {
    // Its name.
    const char *name;
    // Its text, if it has no numbers.
    const char *text;
    // The type of its numbers.
    fatnode_type element;
    // The numbers.
    const void *numbers;
    // How many there are.
    size_t count;
} fatnode_attribute;

// The choices for an output. All may be 0 or NULL.
typedef struct fatnode_output_options {
    // The form of the files.
    fatnode_format format;
    // What to do about files that are there already.
    fatnode_existing existing;
    // For FATNODE_RESUME.
    int64_t resume_step;
    // Lossless compression of HDF5, from 1 (quick) to 9 (small).
    int compression;
    // The units of the time axis, such as "days since 2000-01-01".
    const char *time_units;
    // Its calendar, such as "noleap".
    const char *calendar;
    // The global attributes.
    const struct fatnode_attribute *attributes;
    // How many there are.
    size_t attribute_count;
} fatnode_output_options;

// A file, or a directory of files. All clients make the same calls on it in the same order, apart from
// `fatnode_output_wait` and `fatnode_output_durable`. A write that fails on the servers is the error of a later call.
typedef uint64_t fatnode_output;

// How much of a stored variable is meant. 0 is all of it.
typedef int fatnode_slice;

// An array in a file.
typedef struct fatnode_source {
    // The file. For a step of NumPy output, its directory.
    const char *path;
    // The dataset or variable. NULL for a NumPy file by itself.
    const char *name;
    // The form of the file.
    fatnode_format format;
    // How much of the variable is meant.
    fatnode_slice slice;
    // The step or record.
    int64_t index;
} fatnode_source;

// The type and shape of a stored array.
typedef struct fatnode_found {
    // The type of its elements.
    fatnode_type element;
    // How many axes it has.
    size_t axes;
    // The length of each.
    size_t shape[FATNODE_MAX_RANK];
} fatnode_found;

// A global array, and this rank's part of it. Indices count from 0. Fields that do not apply are 0 or NULL, and a
// rank with neither `count` nor `indices` holds nothing.
typedef struct fatnode_layout {
    // How many axes there are.
    size_t axes;
    // The global length of each.
    const size_t *shape;
    // The first index of this rank's block along each axis. NULL stands for zeros.
    const size_t *start;
    // The block's length along each axis.
    const size_t *count;
    // For each axis, the layers in memory on both sides of a block that do not belong to it.
    const size_t *ghosts;
    // The layers after a block, where they differ from those before it.
    const size_t *ghosts_after;
    // If there are several blocks, their number. They follow each other in `start`, in `count` and in memory.
    size_t blocks;
    // In place of blocks: the global index of each local one along `index_axis`, or FATNODE_GHOST.
    const size_t *indices;
    // How many `indices` there are.
    size_t index_count;
    // Their axis. The rank holds all of the others.
    size_t index_axis;
    // Whether the first axis runs fastest in memory, not the last.
    int fortran_order;
} fatnode_layout;

// A rank's part of a stored array, on its way.
typedef uint64_t fatnode_prefetched;

// Gets one rank's `arguments` and what that rank wrote, and fills its part of the variable. Sizes are in bytes, and
// `arguments` is aligned for 8-byte types.
typedef int (*fatnode_transform_function)(const void *arguments,
                                          const void *input,
                                          size_t input_size,
                                          void *output,
                                          size_t output_size,
                                          void *context);

// A function that the servers pass a variable through.
typedef uint64_t fatnode_transform;

// How the values of ranks whose parts overlap become one. With 0, overlap is an error.
typedef int fatnode_combine;

// The choices for a variable. All may be 0 or NULL.
typedef struct fatnode_variable_options {
    // The attribute "units".
    const char *units;
    // A name for each axis, without time. A list's own axis has one too.
    const char *const *dimensions;
    // Further attributes.
    const struct fatnode_attribute *attributes;
    // How many there are.
    size_t attribute_count;
    // One value of the variable's type, which gaps read as.
    const void *fill;
    // Whether every rank passes the whole array, of which one copy is written.
    int replicated;
    // Whether it has no time axis, and takes `fatnode_write_constant`.
    int constant;
    // Whether each rank passes any number of items that have the layout's shape, such as particles.
    int list;
    // Whether the servers round doubles to floats.
    int single_precision;
    // Lets the ranks' parts overlap.
    fatnode_combine combine;
    // Has the servers pass the data through this. The variable's type and layout are those of the result.
    fatnode_transform transform;
    // This rank's arguments for it.
    const void *arguments;
    // Their size in bytes.
    size_t arguments_size;
} fatnode_variable_options;

// A variable of one output.
typedef uint64_t fatnode_variable;

// A thread that keeps non-blocking MPI moving while the program computes.
typedef uint64_t fatnode_progress;

// One step of a measurement.
typedef void (*fatnode_action)(void *context);

// How far a computation hides a communication. Times are medians, on the slowest rank.
typedef struct fatnode_overlap {
    // The computation alone.
    double compute_s;
    // The communication alone.
    double network_s;
    // The percentage that is hidden with no engine.
    double off_percent;
    // The same with fatnode's, or NaN below MPI_THREAD_MULTIPLE.
    double fatnode_percent;
} fatnode_overlap;

// A call that has started.
typedef uint64_t fatnode_request;

// Which ranks become servers.
typedef int fatnode_servers;

// Anything else.
#define FATNODE_BYTES 0

// `int8_t`
#define FATNODE_INT8 1

// `int16_t`
#define FATNODE_INT16 2

// `int32_t`
#define FATNODE_INT32 3

// `int64_t`
#define FATNODE_INT64 4

// `uint8_t`
#define FATNODE_UINT8 5

// `uint16_t`
#define FATNODE_UINT16 6

// `uint32_t`
#define FATNODE_UINT32 7

// `uint64_t`
#define FATNODE_UINT64 8

// `float`
#define FATNODE_FLOAT 9

// `double`
#define FATNODE_DOUBLE 10

// `float complex`
#define FATNODE_FLOAT_COMPLEX 11

// `double complex`
#define FATNODE_DOUBLE_COMPLEX 12

// One HDF5 file, which is also valid NetCDF-4, for all variables and steps.
#define FATNODE_HDF5 0

// A directory with a NumPy file for each variable and step.
#define FATNODE_NPY 1

// Fail, and leave them alone.
#define FATNODE_REFUSE 0

// Start again.
#define FATNODE_REPLACE 1

// Keep the steps up to `resume_step`, and drop the later ones.
#define FATNODE_RESUME 2

// The step whose number is `index`, in fatnode's own files.
#define FATNODE_STEP 1

// Position `index`, from 0, along the slowest axis of an HDF5 dataset.
#define FATNODE_RECORD 2

// Their sum.
#define FATNODE_SUM 1

// The least.
#define FATNODE_MIN 2

// The greatest.
#define FATNODE_MAX 3

// An input that is copied. The program may change it at once.
#define FATNODE_COPY 0

// An input that is a whole buffer from `fatnode_alloc`, and costs nothing. Free it, or leave it unchanged until the
// call has completed.
#define FATNODE_SHARE 1

// An input that the server fetches from where it is. Leave it unchanged until the call has completed.
#define FATNODE_BORROW 2

// An output, all of which the handler writes. Leave it alone until the call has been waited for.
#define FATNODE_FILL 3

// An output whose present contents the handler sees.
#define FATNODE_UPDATE 4

// None do: each client gets a server thread. This is the default.
#define FATNODE_THREADS 0

// The highest `count` of each node.
#define FATNODE_PER_NODE 1

// The highest `count` of all.
#define FATNODE_TOTAL 2

// All on the last `count` nodes.
#define FATNODE_NODES 3

// Those whose `count` is not 0.
#define FATNODE_FLAG 4

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Sets `*buffer`, which is any kind of pointer, to `size` bytes that can be shared. Their values are arbitrary.
//
// If the pool is full, this waits for calls in flight to free enough of it.
int fatnode_alloc(fatnode_offload offload, size_t size, void *buffer);

// Gives a buffer up, before or after `fatnode_finish`. Calls in flight keep it for as long as they need it.
int fatnode_free(void *buffer);

// Faults in memory for `count` buffers or copies of `size` bytes, as far as the budget has room.
int fatnode_reserve(fatnode_offload offload, size_t size, size_t count);

// Who made the call, and what came with it.
int fatnode_get_info(fatnode_call call, struct fatnode_call_info *info);

// Copies the call's arguments, which must be `size` bytes.
int fatnode_arguments(fatnode_call call, void *arguments, size_t size);

// Input number `index`, from 0 among those that the client copied, shared or lent. It must not be changed.
int fatnode_get_input(fatnode_call call, size_t index, struct fatnode_segment *input);

// Output number `index`, from 0 among those that the client wants filled or updated.
int fatnode_get_output(fatnode_call call, size_t index, struct fatnode_segment *output);

// Sets the reply, which is copied. Without this it is empty.
int fatnode_reply(fatnode_call call, const void *reply, size_t size);

// Makes `message` the call's error. It returns FATNODE_ERROR_HANDLER, for the handler to return in turn.
int fatnode_fail(fatnode_call call, const char *message);

// Answers a deferred or collective call, with the reply or the error that has been set.
int fatnode_answer(fatnode_call call);

// Has the server's worker thread run `work` as the handler of a deferred or collective call, which it gets under a new
// handle. The server takes other calls meanwhile. Such work runs in order, and must not call MPI.
int fatnode_defer(fatnode_call call, fatnode_function work, void *context);

// Adds the checkpoint service, on all ranks before the split. From then on, SIGUSR1 asks the program to stop.
int fatnode_use_checkpoints(fatnode_offload offload);

// Opens a directory that all nodes share, or creates it. All clients call this. `options` may be NULL.
int fatnode_checkpoints_open(fatnode_offload offload,
                             const char *directory,
                             const struct fatnode_checkpoint_options *options,
                             fatnode_checkpoints *checkpoints);

// Whether it is time for a checkpoint. All ranks get the same answer, and it stays true until they save.
int fatnode_due(fatnode_checkpoints checkpoints, int *answer);

// Whether the program should save and end now, after SIGUSR1 or because its time is running out.
int fatnode_should_stop(fatnode_checkpoints checkpoints, int *answer);

// Whether an earlier job has opened the directory, even if it saved nothing. Its output is then this job's to resume.
int fatnode_was_used(fatnode_checkpoints checkpoints, int *answer);

// Waits until the program may change the borrowed region `name` again, or all of them if that is NULL.
int fatnode_reclaim(fatnode_checkpoints checkpoints, const char *name);

// Waits until all saves count. Shared regions may then change again.
int fatnode_checkpoints_wait(fatnode_checkpoints checkpoints);

// Like `fatnode_checkpoints_wait`, and until the newest is in the shared directory.
int fatnode_checkpoints_flush(fatnode_checkpoints checkpoints);

// Flushes, and leaves the directory to others. Otherwise the servers do so when they end.
int fatnode_checkpoints_close(fatnode_checkpoints checkpoints);

// The client's statistics so far.
int fatnode_get_stats(fatnode_offload offload, struct fatnode_stats *stats);

// How many servers there are, and the number of this client's home server. Either pointer may be NULL.
int fatnode_get_servers(fatnode_offload offload, int *count, int *home);

// Waits for all of this client's calls and lets the servers go. All its handles are then stale.
//
// If a call has failed and nobody waited for it, this fails, and so does the job.
int fatnode_finish(fatnode_offload offload);

// Gives this thread's calls up to five seconds to complete, prints `message`, and ends the job.
void fatnode_abort(const char *message);

// Ends the job as `fatnode_abort` does, with the last error's message, unless `status` is FATNODE_OK.
void fatnode_check(int status);

// Registers a function whose calls are answered when it returns. It is passed `context`, which may be NULL.
int fatnode_register(fatnode_offload offload,
                     const char *name,
                     fatnode_function function,
                     void *context,
                     fatnode_handler *handler);

// Registers a function whose calls stay open, for any thread, until `fatnode_answer` or `fatnode_defer`.
int fatnode_register_deferred(fatnode_offload offload,
                              const char *name,
                              fatnode_function function,
                              void *context,
                              fatnode_handler *handler);

// Registers a function that every client calls, and that runs once on each server. When it returns, the calls that it
// has neither answered nor deferred are answered.
int fatnode_register_collective(fatnode_offload offload,
                                const char *name,
                                fatnode_collective_function function,
                                void *context,
                                fatnode_handler *handler);

// Adds a hook that servers run between calls. If it fails, so does the job.
int fatnode_on_poll(fatnode_offload offload, fatnode_poll_hook hook, void *context);

// Adds a hook that servers run at their end. If it fails, so does the job.
int fatnode_on_finish(fatnode_offload offload, fatnode_finish_hook hook, void *context);

// Sends the handler's further calls to FATNODE_HOME, FATNODE_LEAST_BUSY, or a server's number from 0.
int fatnode_route(fatnode_handler handler, int route);

// Starts writing to `path`. All clients call this, and it fails on all or on none. `options` may be NULL.
int fatnode_output_open(fatnode_offload offload,
                        const char *path,
                        const struct fatnode_output_options *options,
                        fatnode_output *output);

// Gives `step` its value on the time axis, before its last variable. The default is its number.
int fatnode_output_set_time(fatnode_output output, int64_t step, double time);

// Sends off a step that leaves variables out. A later step, a new file, a flush and a checkpoint do so too.
int fatnode_output_end_step(fatnode_output output);

// Sends later steps to another file or directory, with the same variables and settings.
int fatnode_output_start_file(fatnode_output output, const char *path);

// The last step that is known to be durable, or -1. It does not wait.
int fatnode_output_durable(fatnode_output output, int64_t *step);

// Waits until the steps up to `step` are durable, and their shared and borrowed data may change again.
int fatnode_output_wait(fatnode_output output, int64_t step);

// Waits until everything that was written is durable.
int fatnode_output_flush(fatnode_output output);

// Flushes, and closes the file. The handle and its variables are then stale. `fatnode_finish` does so too.
int fatnode_output_close(fatnode_output output);

// What `source` holds, with the axes as a program that uses C or Fortran order sees them.
int fatnode_inspect(fatnode_offload offload,
                    const struct fatnode_source *source,
                    int fortran_order,
                    struct fatnode_found *found);

// Has a server fetch this rank's part of `source` while the rank computes. Other ranks need not take part.
int fatnode_prefetch(fatnode_offload offload,
                     const struct fatnode_source *source,
                     fatnode_type element,
                     const struct fatnode_layout *layout,
                     fatnode_prefetched *prefetched);

// Sets `*arrived` to whether `fatnode_read` would not have to wait.
int fatnode_arrived(fatnode_prefetched prefetched, int *arrived);

// Waits for the array, and copies it to `into`, whose ghosts stay as they are. The handle is then stale.
int fatnode_read(fatnode_prefetched prefetched, struct fatnode_segment into);

// Registers a function for `fatnode_variable_options`, on all ranks before the split.
int fatnode_register_transform(fatnode_offload offload,
                               fatnode_transform_function function,
                               void *context,
                               fatnode_transform *transform);

// Adds a variable. If any rank's part lies outside the shape, or two overlap, it fails on all.
//
// Without a `layout` it is one number for each step, which every rank passes. `options` may be NULL too.
int fatnode_declare(fatnode_output output,
                    const char *name,
                    fatnode_type element,
                    const struct fatnode_layout *layout,
                    const struct fatnode_variable_options *options,
                    fatnode_variable *variable);

// Hands over this rank's part, with its ghosts. The step goes to the servers once it has all variables.
int fatnode_write(fatnode_variable variable, int64_t step, struct fatnode_segment data);

// Copies this rank's part of a constant variable, which then goes into this file and each later one.
int fatnode_write_constant(fatnode_variable variable, struct fatnode_segment data);

// Starts the thread, asleep. It needs MPI_THREAD_MULTIPLE, or `fatnode run --progress`. No other rank takes part.
int fatnode_progress_start(fatnode_progress *progress);

// Keeps MPI moving from now on. Call it after starting a transfer. Pairs with `fatnode_progress_end` may nest.
int fatnode_progress_begin(fatnode_progress progress);

// Lets the thread sleep again. Call it before waiting for the transfer.
int fatnode_progress_end(fatnode_progress progress);

// The engine's calls into MPI and its processor time so far. Either pointer may be NULL.
int fatnode_progress_stats(fatnode_progress progress, uint64_t *polls, double *cpu_s);

// Ends the thread. Call it before MPI_Finalize.
int fatnode_progress_stop(fatnode_progress progress);

// Measures `repeats` times how far `compute`, a fixed amount of work, hides the transfers between `start` and `wait`.
// All ranks of `comm` call this.
int fatnode_measure_overlap(MPI_Comm comm,
                            size_t repeats,
                            fatnode_action start,
                            fatnode_action compute,
                            fatnode_action wait,
                            void *context,
                            struct fatnode_overlap *overlap);

// Names memory that is saved and restored from now on. Name it again when it moves or changes its size.
//
// With a `layout` it is part of a global array, and restores onto any decomposition. With NULL it is this rank's own.
int fatnode_protect(fatnode_checkpoints checkpoints,
                    const char *name,
                    fatnode_type element,
                    struct fatnode_segment data,
                    const struct fatnode_layout *layout);

// Like `fatnode_protect`, for values that all ranks have alike. They restore onto any number of ranks.
int fatnode_protect_replicated(fatnode_checkpoints checkpoints,
                               const char *name,
                               fatnode_type element,
                               struct fatnode_segment data);

// Names a file that the program writes itself. Saving reads it, and restoring writes it.
int fatnode_protect_file(fatnode_checkpoints checkpoints, const char *name, const char *path, int replicated);

// Leaves a region out of later checkpoints.
int fatnode_unprotect(fatnode_checkpoints checkpoints, const char *name);

// The step that `fatnode_restore` would bring, or -1, and the bytes of its region `name`, or 0 if it has none such.
// For an array, those are of the whole. `name` and either result may be NULL. Only the first call needs all clients.
int fatnode_saved(fatnode_checkpoints checkpoints, const char *name, int64_t *step, size_t *size);

// Fills the regions from the newest checkpoint that can be made whole, and sets `*step` to its step. If there has
// never been one, that is -1 and the regions are as they were.
int fatnode_restore(fatnode_checkpoints checkpoints, int64_t *step);

// Hands over one region of the checkpoint that `fatnode_save` will complete.
int fatnode_save_region(fatnode_checkpoints checkpoints, int64_t step, const char *name);

// Saves all regions as the state after `step`. It returns once they are handed over, and also reports an earlier save
// that has failed since.
int fatnode_save(fatnode_checkpoints checkpoints, int64_t step);

// Starts a call with `size` bytes of arguments, which are copied, and `count` segments of bulk data.
//
// If `request` is NULL the call goes on by itself, and its failure is that of `fatnode_finish`.
int fatnode_start(fatnode_handler handler,
                  const void *arguments,
                  size_t size,
                  const struct fatnode_segment *segments,
                  size_t count,
                  fatnode_request *request);

// Waits for a call, returns its outcome, and sets `*request` to FATNODE_NONE. If it is that already, nothing happens.
int fatnode_wait(fatnode_request *request);

// Like `fatnode_wait`, and copies the reply. That must be `room` bytes if `size` is NULL. Otherwise it may be
// shorter, and `*size` is set.
int fatnode_wait_reply(fatnode_request *request, void *reply, size_t room, size_t *size);

// Like `fatnode_wait` for `count` requests, also after one has failed. It returns the first failure.
int fatnode_wait_all(fatnode_request *requests, size_t count);

// Sets `*index` to the position of a request that completes within `seconds`, or to -1. Negative seconds are for ever.
//
// That request is still to be waited for, which then takes no time. Those that are FATNODE_NONE do not count.
int fatnode_wait_any(const fatnode_request *requests, size_t count, double seconds, int *index);

// Sets `*complete` to whether waiting for the request would take no time.
int fatnode_test(fatnode_request request, int *complete);

// A segment of `size` bytes at `data`.
struct fatnode_segment fatnode_bytes(fatnode_mode mode, const void *data, size_t size);

// Starts setting the engine up. Every rank must register the same handlers and services, in the same order.
int fatnode_create(fatnode_offload *offload);

// Chooses the servers, unless the launch does.
int fatnode_set_servers(fatnode_offload offload, fatnode_servers servers, int count);

// Sets the bytes that one node's pools may take together, unless the launch does.
int fatnode_set_buffer(fatnode_offload offload, uint64_t bytes);

// Splits `comm`; all its ranks must call this. If setting up fails on one, it fails on all.
//
// Clients return at once, with a communicator of the compute ranks that is theirs to free. Servers serve in here, and
// return MPI_COMM_NULL when every client has finished; their handles are then stale.
int fatnode_split(fatnode_offload offload, MPI_Comm comm, MPI_Comm *compute);

// The message of this thread's last error, or "". It stays valid until the next error.
const char *fatnode_last_error(void);

// Makes `message` this thread's last error, and returns `code`. A hook can fail with it.
int fatnode_set_error(int code, const char *message);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FATNODE_H */

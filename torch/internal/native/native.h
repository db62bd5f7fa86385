// The C interface to libtorch. A function that can fail returns its own
// message, which the caller frees, or NULL.
#ifndef ADVGAP_NATIVE_H
#define ADVGAP_NATIVE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The address of a C++ object. Zero is no object.
typedef uintptr_t advgap_handle;

// Arguments cross as one array of words, so that no Go pointer hides in it:
// each is a tag, then a value or a count and that many values.
enum advgap_tag {
  ADVGAP_NONE,
  ADVGAP_TENSOR,
  ADVGAP_INT,
  ADVGAP_FLOAT,
  ADVGAP_BOOL,
  ADVGAP_DEVICE,
  ADVGAP_GENERATOR,
  ADVGAP_STRING,
  ADVGAP_INTS,
  ADVGAP_BOOLS,
  ADVGAP_TENSORS,
  ADVGAP_FLOATS,
  ADVGAP_DEFAULT,
};

enum { ADVGAP_MAX_RESULTS = 8, ADVGAP_MAX_DIMS = 16 };

typedef struct {
  int64_t dtype, dims, shape[ADVGAP_MAX_DIMS];
} advgap_layout;

// The library and its devices. A device is a CUDA index, or -1 for the CPU.
const char* advgap_version(void);
int advgap_cuda_built(void);
int advgap_cuda_devices(void);
int advgap_cuda_has_bf16(int64_t device);
int advgap_threads(void);
advgap_handle advgap_thread(void);
char* advgap_configure(int deterministic);

// The dispatcher.
char* advgap_find(const char* name, const char* overload, advgap_handle* op);
// Returns the names of a pure operator's arguments, each before a space, or NULL if it changes one. The caller frees them.
char* advgap_arguments(advgap_handle op);
char* advgap_call(advgap_handle op, const int64_t* words, int64_t length, advgap_handle* results, int64_t* count);

// Tensors.
char* advgap_from_bytes(const void* bytes, const advgap_layout* layout, advgap_handle* tensor);
char* advgap_to_bytes(advgap_handle tensor, void* bytes);
char* advgap_describe(advgap_handle tensor, advgap_layout* layout);
advgap_handle advgap_share(advgap_handle tensor);
void advgap_free(advgap_handle tensor);

// Autograd.
char* advgap_require_grad(advgap_handle tensor);
char* advgap_grad(advgap_handle output, const advgap_handle* inputs, int64_t count, int retain, int differentiable, advgap_handle* gradients);
int advgap_requires_grad(advgap_handle tensor);

// A pullback returns NULL, or an error from malloc.
typedef char* (*advgap_pullback)(uintptr_t id, void* output, size_t output_bytes, void* input, size_t input_bytes);
typedef void (*advgap_release)(uintptr_t id);
char* advgap_opaque(advgap_handle x, advgap_handle output, advgap_pullback call, advgap_release release, uintptr_t id, advgap_handle* result);

// Random numbers.
char* advgap_generator(int64_t device, advgap_handle* generator);
char* advgap_seed_default(int64_t device, uint64_t seed);
char* advgap_seed(advgap_handle generator, uint64_t seed);
void advgap_generator_free(advgap_handle generator);

// CUDA graphs, on the generator's device. Kernels launched between begin and end are recorded, not run.
int advgap_has_graphs(void);
char* advgap_graph_begin(advgap_handle generator, advgap_handle* graph);
char* advgap_graph_end(advgap_handle graph);
char* advgap_graph_replay(advgap_handle graph);
void advgap_graph_free(advgap_handle graph);

// TorchScript.
char* advgap_script_load(const char* path, int64_t device, advgap_handle* module);
char* advgap_script_forward(advgap_handle module, advgap_handle input, advgap_handle* output);
void advgap_script_free(advgap_handle module);

#ifdef __cplusplus
}
#endif

#endif

// A program that is its own OMPT tool, and fails unless it is told of its target region.
#include <omp-tools.h>
#include <stddef.h>

static int regions;

static void on_target(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int device,
                      ompt_data_t *task, ompt_id_t id, const void *code) {
  regions += kind == ompt_target && endpoint == ompt_scope_begin;
}

static int start(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  set(ompt_callback_target, (ompt_callback_t)on_target);
  return 1;
}

static void end(ompt_data_t *data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {start, end, {0}};
  return &tool;
}

int main(void) {
  int ran = 0;
#pragma omp target map(tofrom : ran)
  ran = 1;
  return !(ran && regions == 1);
}

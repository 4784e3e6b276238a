kernel void sine(global float *values) {
  values[get_global_id(0)] = sin(values[get_global_id(0)]);
}

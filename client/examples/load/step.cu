// One link of a chain: each launch reads what the one before it wrote.
__global__ void step(float* x, float a, int n) {
  GANTRY_ASSUME(n);
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = 0.5f * x[i] + a;
}

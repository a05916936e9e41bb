//! Serves a Triton model repository on the CPU: the local fallback and the FPGA emulator.

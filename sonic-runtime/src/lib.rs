//! A typed, fault-tolerant client for Triton and FPGA inference servers.

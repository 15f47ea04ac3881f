//! Tables: their stored format, readers and writers.

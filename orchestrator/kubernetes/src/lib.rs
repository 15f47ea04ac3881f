//! Kubernetes Jobs for tasks that no standing executor can take.

apiVersion: v2
name: millrace
description: A workflow orchestrator for ML pipelines
type: application
version: 0.1.0
appVersion: 0.1.0
# Jobs use podReplacementPolicy, which is on by default from 1.29.
kubeVersion: ">=1.29.0-0"

apiVersion: v2
name: tensoryard
description: A gRPC tensor compute server
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"

apiVersion: v2
name: terrace
description: Self-hosted runs, reviews and state for OpenTofu and Terraform
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"

terraform {
  required_providers {
    null = {
      source = "registry.terraform.io/hashicorp/null"
    }
  }
}

# A module for the registry, with an input of each kind that a form has a control for.
variable "title" {
  type        = string
  description = "What customers see."
}

variable "region" {
  type        = string
  description = "Where it runs."
}

variable "size" {
  type    = string
  default = "small"
  validation {
    condition     = contains(["small", "large"], var.size)
    error_message = "It is small or large."
  }
}

variable "replicas" {
  type    = number
  default = 1
}

variable "domains" {
  type    = list(string)
  default = []
}

variable "labels" {
  type    = map(string)
  default = {}
}

variable "limits" {
  type    = object({ cpu = number, burst = optional(bool) })
  default = null
}

variable "payment_key" {
  type      = string
  default   = ""
  sensitive = true
}

resource "terraform_data" "shop" {
  input = {
    title    = var.title
    region   = var.region
    size     = var.size
    replicas = var.replicas
    domains  = var.domains
    labels   = var.labels
    limits   = var.limits
  }
}

output "shop" {
  description = "Every answer but the key."
  value       = terraform_data.shop.output
}

output "has_key" {
  value = nonsensitive(var.payment_key != "")
}

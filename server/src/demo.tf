# Change a default, commit and push, and Terrace plans it.
variable "servers" {
  type    = number
  default = 2
}

variable "release" {
  type    = string
  default = "1.0.0"
}

resource "terraform_data" "network" {
  input = { name = "shop", cidr = "10.0.0.0/16" }
}

resource "terraform_data" "database" {
  input = { network = terraform_data.network.output.name, engine = "postgres", size_gb = 20 }
}

resource "terraform_data" "server" {
  count            = var.servers
  input            = { name = "web-${count.index + 1}", address = cidrhost(terraform_data.network.input.cidr, count.index + 10) }
  triggers_replace = var.release

  provisioner "local-exec" {
    command = "echo Installing release ${var.release} on ${self.input.name}; sleep 2; echo Done"
  }
}

output "addresses" {
  value = terraform_data.server[*].output.address
}

output "release" {
  value = var.release
}

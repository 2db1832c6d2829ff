variable "subnet" { type = string }
variable "image" { type = string }

resource "terraform_data" "instance" {
  count = 12
  input = { image = var.image, address = cidrhost(var.subnet, 10 + count.index) }
}

resource "terraform_data" "balancer" {
  input = terraform_data.instance[*].id
}

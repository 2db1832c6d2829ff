# Going from release 1 to release 2 makes one change of each kind that a diff can show.
variable "release" {
  type    = number
  default = 1
}

locals {
  is_new = var.release > 1
  subnet = module.network.subnet
}

module "network" {
  source = "./network"
}

module "service" {
  source = "./service"
  subnet = local.subnet
  image  = "shop:${var.release}.0"
}

resource "null_resource" "database" {
  triggers = { engine = local.is_new ? "postgres-17" : "postgres-16", name = "orders", subnet = local.subnet }
}

resource "terraform_data" "legacy_queue" {
  count = local.is_new ? 0 : 1
  input = "orders-v1"
}

resource "terraform_data" "bucket" {
  for_each = toset(local.is_new ? ["assets"] : [])
  input    = "shop-${each.key}"
}

resource "terraform_data" "role" {
  input = {
    name = "shop"
    policy = jsonencode({
      Version   = "2012-10-17"
      Statement = [{ Effect = "Allow", Resource = "orders/*", Action = concat(["s3:GetObject"], local.is_new ? ["s3:PutObject"] : []) }]
    })
    start = join("\n", concat([for n in range(12) : "mount /data/${n}"], ["serve --workers ${var.release * 4}", ""]))
  }
}

output "image" {
  value = "shop:${var.release}.0"
}

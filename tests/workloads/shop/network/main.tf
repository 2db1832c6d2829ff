resource "terraform_data" "subnet" {
  input = "10.0.1.0/24"
}

output "subnet" {
  value = terraform_data.subnet.output
}

module "shop" {
  source = "../.."
  title  = "Basic"
  region = "north"
}

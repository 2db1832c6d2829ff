package terraform

registries := {"registry.opentofu.org", "registry.terraform.io"}

allowed := {
	"hashicorp/aws",
	"hashicorp/azurerm",
	"hashicorp/google",
	"hashicorp/random",
}

deny contains message if {
	some provider in input.plan.configuration.provider_config
	not is_allowed(provider.full_name)
	message := sprintf("The provider %s is not on the list.", [provider.full_name])
}

is_allowed(name) if name == "terraform.io/builtin/terraform"

is_allowed(name) if {
	some registry in registries
	some provider in allowed
	name == concat("/", [registry, provider])
}

package terraform

deny contains message if {
	walk(input.plan.configuration.root_module, [path, resource])
	path[count(path) - 2] == "resources"
	some provisioner in resource.provisioners
	modules := [sprintf("module.%s.", [path[at + 1]]) | some at, step in path; step == "module_calls"]
	message := sprintf("%s%s has a %s provisioner.", [concat("", modules), resource.address, provisioner.type])
}

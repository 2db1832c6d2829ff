package terraform

required := {"owner", "environment"}

# AWS adds the provider's default tags in tags_all, and Google its labels in terraform_labels.
attributes := {"tags", "tags_all", "labels", "terraform_labels"}

deny contains message if {
	some resource in input.plan.resource_changes
	resource.mode == "managed"
	count({"create", "update"} & {action | some action in resource.change.actions}) > 0
	count(attributes & object.keys(resource.change.after)) > 0
	some tag in required
	not has(resource.change, tag)
	message := sprintf("%s lacks the tag %s.", [resource.address, tag])
}

has(change, tag) if {
	some attribute in attributes
	change.after[attribute][tag] != ""
}

# Its value is known only after the apply.
has(change, tag) if {
	some attribute in attributes
	change.after_unknown[attribute][tag] == true
}

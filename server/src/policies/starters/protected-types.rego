package terraform

protected := {
	"aws_db_instance",
	"aws_dynamodb_table",
	"aws_rds_cluster",
	"aws_s3_bucket",
	"azurerm_storage_account",
	"google_sql_database_instance",
	"google_storage_bucket",
}

# A replacement is a deletion too.
deny contains message if {
	some resource in input.plan.resource_changes
	resource.type in protected
	"delete" in resource.change.actions
	message := sprintf("%s would be destroyed, and its type is protected.", [resource.address])
}

variable "words" {
  description = "What the banner says."
}

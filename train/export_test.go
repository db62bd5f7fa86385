package train

// ResidentBytes lets a test stream a small set.
var ResidentBytes = &residentBytes

language: lake-go
fprocess: ./handler
# stack.yml copies the Go modules here, so that import paths stay as they are in the repository.
handler_folder: src

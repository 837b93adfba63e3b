package main

import (
	"io"

	"github.com/throttle/throttle/configfile"
	"github.com/throttle/throttle/sqlitestore"
)

// openSQLite gives the file's Config a Store, and returns it.
func openSQLite(file *configfile.File) (io.Closer, error) {
	store, err := sqlitestore.Open(file.SQLite.Path)
	if err != nil {
		return nil, &configfile.Error{File: file.Name, Line: file.SQLite.Line, Err: err}
	}
	file.Config.Store = store
	return store, nil
}

package sqlite

import (
	"errors"
	"fmt"

	"modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"
)

var errRolledBack = errors.New("an earlier failure rolled the transaction back, and none of it was stored")

// code returns the primary SQLite result code in err, or 0.
func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// explain adds the way out to the failures that a person can mend.
func explain(err error) error {
	var remedy string
	switch code(err) {
	case lib.SQLITE_NOTADB:
		remedy = "name another file, or move this one away"
	case lib.SQLITE_CORRUPT:
		remedy = "restore the database from a backup, or move it away to start anew"
	case lib.SQLITE_CANTOPEN:
		remedy = "check that its directory exists and is writable"
	case lib.SQLITE_READONLY:
		remedy = "make the database, the files named after it and their directory writable"
	case lib.SQLITE_FULL:
		remedy = "free some space on the database's disk"
	case lib.SQLITE_IOERR:
		remedy = "check the database's disk, its free space and any limit on the size of files"
	case lib.SQLITE_BUSY:
		remedy = "end the other program's transaction on the database"
	default:
		return err
	}
	return fmt.Errorf("%w; %s", err, remedy)
}

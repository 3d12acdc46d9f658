package landinglane_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/wb-local/wb-local/driver/sqlite"
	"github.com/wb-local/wb-local/landinglane"
)

func Example() {
	ctx := context.Background()
	db, remove := temporaryDatabase(ctx)
	defer remove()

	lanes := must(landinglane.New(db, landinglane.Config{}))
	op := must(lanes.Begin(ctx, landinglane.AcquireRequest{
		Repository: "git@example.com:acme/app.git", Target: "main", Wait: landinglane.Forever,
	}))
	// Work under op.Context(), which ends if the lane is lost.
	fmt.Println("holding", op.Record().Name, "with token", op.Token())
	fmt.Println(op.End())
	// Output:
	// holding lane main of example.com/acme/app with token 1
	// <nil>
}

func Example_takeover() {
	ctx := context.Background()
	db, remove := temporaryDatabase(ctx)
	defer remove()
	lanes := must(landinglane.New(db, landinglane.Config{}))

	req := landinglane.AcquireRequest{Repository: "app", Target: "main", Self: landinglane.Owner{WBSessionID: "ana"}}
	must(lanes.Acquire(ctx, req))

	req.Self.WBSessionID = "bob"
	_, err := lanes.Acquire(ctx, req)
	if conflict, ok := errors.AsType[*landinglane.ConflictError](err); ok {
		fmt.Println("held by", conflict.Record.Owner.WBSessionID)
	}

	req.TakeOver, req.TakeoverReason = true, "ana is on holiday"
	record := must(lanes.Acquire(ctx, req))
	fmt.Println("taken from", record.PriorOwner.WBSessionID, "because", record.TakeoverReason)
	// Output:
	// held by ana
	// taken from ana because ana is on holiday
}

func ExampleLanes_VerifyTx() {
	ctx := context.Background()
	db, remove := temporaryDatabase(ctx)
	defer remove()
	lanes := must(landinglane.New(db, landinglane.Config{}))

	claim := must(lanes.Acquire(ctx, landinglane.AcquireRequest{Repository: "app", Target: "main", Self: landinglane.Owner{WBSessionID: "ana"}}))
	write := func(ctx context.Context, tx *sql.Tx) error {
		// Whatever else tx writes commits only while the token holds the lane.
		return lanes.VerifyTx(ctx, tx, "app", "main", claim.Token)
	}
	fmt.Println(db.Transact(ctx, write))
	must(lanes.Release(ctx, "app", "main", "ana"))
	fmt.Println(db.Transact(ctx, write))
	// Output:
	// <nil>
	// the lane was lost: token 1 does not hold lane main of app
}

func temporaryDatabase(ctx context.Context) (db *sqlite.Driver, remove func()) {
	dir := must(os.MkdirTemp("", "lanes"))
	db = must(sqlite.Open(ctx, filepath.Join(dir, "lanes.db"), sqlite.Config{}))
	return db, func() { _, _ = db.Close(), os.RemoveAll(dir) }
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

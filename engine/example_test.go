package engine_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/wb-local/wb-local/driver/sqlite"
	"github.com/wb-local/wb-local/engine"
)

// A storm of signals for one key costs one run.
func Example() {
	ctx := context.Background()
	db, done := openTemporary(ctx)
	defer done()

	e := must(engine.New(db, engine.Config{}))
	e.Handle("thumbnail", func(_ context.Context, run *engine.Run[*sql.Tx]) error {
		fmt.Println("render", run.Key, "at generation", run.Generation)
		return nil
	})
	var tickets []engine.Ticket
	for range 100 {
		tickets = must(e.Signal(ctx, engine.Signal{Kind: "thumbnail", Key: "cat.png"}))
	}
	check(e.Start(ctx))
	check(e.Wait(ctx, tickets...))
	check(e.Stop(ctx))
	// Output: render cat.png at generation 100
}

// A change and its signal commit together, and so do a handler's write and its
// completion. A worker that was taken for dead writes nothing.
func ExampleRun_Commit() {
	ctx := context.Background()
	db, done := openTemporary(ctx)
	defer done()
	must(db.DB().ExecContext(ctx, `CREATE TABLE pages (name text, body text, length integer)`))

	e := must(engine.New(db, engine.Config{}))
	e.Handle("measure", func(ctx context.Context, run *engine.Run[*sql.Tx]) error {
		var body string
		if err := db.DB().QueryRowContext(ctx, `SELECT body FROM pages WHERE name = ?`, run.Key).Scan(&body); err != nil {
			return err
		}
		return run.Commit(ctx, func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `UPDATE pages SET length = ? WHERE name = ?`, len(body), run.Key)
			return err
		})
	})
	check(e.Start(ctx))

	tx := must(db.DB().BeginTx(ctx, nil))
	must(tx.ExecContext(ctx, `INSERT INTO pages (name, body) VALUES ('home', 'Welcome')`))
	tickets := must(e.SignalTx(ctx, tx, engine.Signal{Kind: "measure", Key: "home"}))
	check(tx.Commit())

	check(e.Wait(ctx, tickets...))
	check(e.Stop(ctx))
	var length int
	check(db.DB().QueryRowContext(ctx, `SELECT length FROM pages`).Scan(&length))
	fmt.Println(length)
	// Output: 7
}

// One change that touches many keys is served in pages, on the bulk queue.
func ExampleRun_FanOut() {
	ctx := context.Background()
	db, done := openTemporary(ctx)
	defer done()

	e := must(engine.New(db, engine.Config{MaxRuns: 1}))
	e.Handle("theme", func(_ context.Context, run *engine.Run[*sql.Tx]) error {
		var posts []engine.KeyID
		for i := range 30 {
			posts = append(posts, engine.KeyID{Kind: "post", Key: fmt.Sprint(i)})
		}
		run.FanOut("post_page", posts...)
		return nil
	})
	e.Handle("post_page", func(ctx context.Context, page *engine.Run[*sql.Tx]) error {
		fmt.Println("render", len(page.Targets), "posts at once")
		for _, post := range page.Targets {
			if err := post.Commit(ctx, nil); err != nil {
				return err
			}
		}
		return nil
	})
	check(e.Start(ctx))
	check(e.Wait(ctx, must(e.Signal(ctx, engine.Signal{Kind: "theme", Key: "dark"}))...))
	check(e.WaitIdle(ctx, "post_page"))
	check(e.Stop(ctx))
	// Unordered output:
	// render 25 posts at once
	// render 5 posts at once
}

func openTemporary(ctx context.Context) (db *sqlite.Driver, done func()) {
	dir := must(os.MkdirTemp("", "engine"))
	db = must(sqlite.Open(ctx, filepath.Join(dir, "wb.db"), sqlite.Config{}))
	return db, func() {
		check(db.Close())
		check(os.RemoveAll(dir))
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

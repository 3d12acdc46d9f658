package main

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// laneWorkloads time lane run as people type it in a checkout, where it asks git
// which lane that is, and with the lane named.
func (w *workshop) laneWorkloads() []workload {
	row := func(name string, flags ...string) workload {
		ours := func(_ context.Context, c *clone) (locker, error) {
			return locker{prefix: slices.Concat([]string{c.binary, "lane", "run"}, flags, []string{"--"}), counter: "WB_LOCAL_TOKEN", stop: func() {}}, nil
		}
		return workload{name: name, store: "sqlite", unit: milliseconds, goal: 2, ours: w.lockAndRun(ours), yardstick: w.lockAndRun(startEtcd)}
	}
	return []workload{row("lane-run"), row("lane-run-named", "--repo", "example.com/app", "--target", "main")}
}

// A locker runs a command under a lock.
type locker struct {
	prefix  []string // the command line, up to the command
	counter string   // the variable in which the command finds a number that each holder raises
	stop    func()
}

// lockAndRun takes the median time to run true under a lock that nobody else wants.
func (w *workshop) lockAndRun(start func(context.Context, *clone) (locker, error)) func(context.Context) (sample, error) {
	return func(ctx context.Context) (sample, error) {
		c, err := w.newClone(ctx, withCheck(nil, "true"), nil)
		if err != nil {
			return sample{}, err
		}
		defer c.remove()
		if _, err := c.git(ctx, "remote", "add", "origin", "https://example.com/app.git"); err != nil {
			return sample{}, err
		}
		l, err := start(ctx, c)
		if err != nil {
			return sample{}, err
		}
		defer l.stop()
		locked := func(command ...string) *exec.Cmd {
			return c.command(ctx, c.checkout(), l.prefix[0], slices.Concat(l.prefix[1:], command)...)
		}
		readCounter := func() (int, error) {
			out, err := output(locked("printenv", l.counter))
			if err != nil {
				return 0, err
			}
			return strconv.Atoi(out)
		}

		before, err := readCounter()
		if err != nil {
			return sample{}, err
		}
		times := make([]time.Duration, size(w.options, 100, 2))
		for i := range times {
			if times[i], err = timed(locked("true")); err != nil {
				return sample{}, err
			}
		}
		after, err := readCounter()
		if err == nil && after <= before+len(times) {
			err = fmt.Errorf("not all of %d runs took the lock: %s went from %d to %d", len(times), l.counter, before, after)
		}
		return sample{value: ms(percentile(times, 50))}, err
	}
}

// startEtcd starts a server of one member on loopback, and waits until it serves.
func startEtcd(ctx context.Context, c *clone) (locker, error) {
	for _, program := range []string{"etcd", "etcdctl"} {
		if _, err := exec.LookPath(program); err != nil {
			return locker{}, fmt.Errorf("%s is not installed; install etcd-server and etcd-client, or leave this row out with --run", program)
		}
	}
	urls, err := freeLoopbackURLs(2)
	if err != nil {
		return locker{}, err
	}
	client, peer := urls[0], urls[1]
	running, kill := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		defer kill()
		_, err := output(c.command(running, c.dir, "etcd", "--name=bench", "--data-dir="+filepath.Join(c.dir, "etcd"),
			"--listen-client-urls="+client, "--advertise-client-urls="+client,
			"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=bench="+peer))
		ended <- err
	}()
	endpoint := "--endpoints=" + client
	if _, err := output(c.command(running, c.dir, "etcdctl", endpoint, "--dial-timeout=30s", "--command-timeout=30s", "endpoint", "health")); err != nil {
		kill()
		return locker{}, fmt.Errorf("etcd did not start: %w; %w", err, <-ended)
	}
	stop := func() {
		kill()
		<-ended //nolint:errcheck // it ends by our signal
	}
	return locker{prefix: []string{"etcdctl", endpoint, "lock", "x"}, counter: "ETCD_LOCK_REV", stop: stop}, nil
}

func freeLoopbackURLs(n int) (urls []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held to the end, so that the ports differ
		urls = append(urls, "http://"+listener.Addr().String())
	}
	return urls, nil
}

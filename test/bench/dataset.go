package main

import (
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

// dataset gives the commands that write the items from one number up to another.
type dataset func(from, to int) []command

// largeKey holds the one large value of a dataset or an event.
const largeKey = "large"

// plainStrings are the keys that redis-benchmark asks for.
func plainStrings(from, to int) []command {
	mset := command{"MSET"}
	for i := from; i < to; i++ {
		mset = append(mset, keyName(i), value)
	}
	return []command{mset}
}

func expiringStrings(deadline time.Time) dataset {
	at := strconv.FormatInt(deadline.UnixMilli(), 10)
	return func(from, to int) (commands []command) {
		for i := from; i < to; i++ {
			commands = append(commands, command{"SET", keyName(i), value, "PXAT", at})
		}
		return commands
	}
}

func smallHashes(from, to int) (commands []command) {
	for i := from; i < to; i++ {
		field := fmt.Sprintf("value-%010d", i)
		commands = append(commands, command{"HSET", keyName(i), "name", field, "email", field, "city", field, "plan", field})
	}
	return commands
}

func largeSortedSet(from, to int) []command {
	zadd := command{"ZADD", largeKey}
	for i := from; i < to; i++ {
		zadd = append(zadd, strconv.Itoa(i), fmt.Sprint("member-", i))
	}
	return []command{zadd}
}

// fill writes the first items of a dataset to a server.
func fill(r *run, address string, data dataset, items int) {
	const writers, perCall = 4, 1000
	var writing errgroup.Group
	for writer := range writers {
		c := dial(r, address)
		writing.Go(func() error {
			defer c.close()
			for from := writer * perCall; from < items; from += writers * perCall {
				if _, err := c.do(data(from, min(from+perCall, items))...); err != nil {
					return err
				}
			}
			return nil
		})
	}
	r.must(writing.Wait())
}

package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/redis/go-redis/v9"

	"github.com/throttle/throttle/configfile"
	"github.com/throttle/throttle/redisstore"
)

// openRedis gives the file's Config a Store, and returns its client. It does not connect.
func openRedis(file *configfile.File, log *slog.Logger) (io.Closer, error) {
	redis.SetLogger(redisLog{log})
	client, err := newRedisClient(file.Redis)
	if err == nil {
		file.Config.Store, err = redisstore.New(client, redisstore.Options{Prefix: file.Redis.Prefix})
	}
	if err != nil {
		return nil, &configfile.Error{File: file.Name, Line: file.Redis.Line, Err: err}
	}
	return client, nil
}

func newRedisClient(r configfile.Redis) (redis.UniversalClient, error) {
	switch r.Mode {
	case configfile.Cluster:
		return clientFor(r.URL, redis.ParseClusterURL, redis.NewClusterClient)
	case configfile.Sentinel:
		return clientFor(r.URL, redis.ParseFailoverURL, redis.NewFailoverClient)
	}
	return clientFor(r.URL, redis.ParseURL, redis.NewClient)
}

func clientFor[O any, C redis.UniversalClient](url string, parse func(string) (O, error), open func(O) C) (redis.UniversalClient, error) {
	options, err := parse(url)
	if err != nil {
		return nil, err
	}
	return open(options), nil
}

// redisLog takes go-redis's line for each failed dial. The Transport logs an outage once.
type redisLog struct{ log *slog.Logger }

func (l redisLog) Printf(ctx context.Context, format string, args ...any) {
	l.log.DebugContext(ctx, fmt.Sprintf(format, args...))
}

package fakegithub

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v4"
)

// The fake knows one App, installed once.
const (
	AppID          int64 = 77
	InstallationID int64 = 4242
)

var appKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })

// AppKey is the App's private key, in PEM.
func AppKey() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())})
}

// Quota is the primary rate limit, which all tokens share. It starts at 5,000 an hour.
type Quota struct {
	Limit     int // zero switches it off, headers included, as on an Enterprise Server
	Remaining int
	Reset     time.Time // when Remaining returns to Limit
}

// SetQuota replaces the primary rate limit.
func (s *Server) SetQuota(quota Quota) {
	defer s.lock()()
	s.quota = quota
}

// RevokeTokens ends the installation tokens given out so far.
func (s *Server) RevokeTokens() {
	defer s.lock()()
	clear(s.tokens)
}

func (c *call) authenticate() (refusal answer, refused bool) {
	_, token, _ := strings.Cut(c.request.Header.Get("Authorization"), " ")
	if strings.Contains(string(c.route), " /app/") {
		return refuse(http.StatusUnauthorized, "A JSON web token could not be decoded"), !isAppJWT(token)
	}
	c.asInstallation = c.now().Before(c.tokens[token])
	if token != Token && !c.asInstallation {
		return refuse(http.StatusUnauthorized, "Bad credentials"), true
	}
	if c.metered = c.quota.Limit > 0; !c.metered {
		return answer{}, false
	}
	if c.now().Unix() >= c.quota.Reset.Unix() {
		c.quota.Remaining, c.quota.Reset = c.quota.Limit, c.now().Add(time.Hour)
	}
	return refuse(http.StatusForbidden, "API rate limit exceeded"), c.quota.Remaining == 0
}

func isAppJWT(token string) bool {
	var claims jwt.RegisteredClaims
	publicKey := func(*jwt.Token) (any, error) { return &appKey().PublicKey, nil }
	_, err := jwt.ParseWithClaims(token, &claims, publicKey, jwt.WithValidMethods([]string{"RS256"}))
	return err == nil && claims.Issuer == strconv.FormatInt(AppID, 10) &&
		claims.ExpiresAt != nil && time.Until(claims.ExpiresAt.Time) <= 10*time.Minute
}

func (c *call) charge(status int) {
	if status != http.StatusNotModified && c.quota.Remaining > 0 {
		c.quota.Remaining--
		c.requests[c.line].Charged = true
	}
	c.header.Set("X-RateLimit-Limit", strconv.Itoa(c.quota.Limit))
	c.header.Set("X-RateLimit-Remaining", strconv.Itoa(c.quota.Remaining))
	c.header.Set("X-RateLimit-Used", strconv.Itoa(c.quota.Limit-c.quota.Remaining))
	c.header.Set("X-RateLimit-Reset", strconv.FormatInt(c.quota.Reset.Unix(), 10))
	c.header.Set("X-RateLimit-Resource", "core")
}

func createToken(c *call) answer {
	if c.number("installation_id") != InstallationID {
		return notFound()
	}
	token := "ghs_" + rand.Text()
	c.tokens[token] = c.now().Add(time.Hour)
	return answer{http.StatusCreated, object{"token": token, "expires_at": c.tokens[token]}}
}

func listInstallationRepos(c *call) answer {
	if !c.asInstallation {
		return refuse(http.StatusForbidden, "You must authenticate with an installation access token in order to list repositories for an installation.")
	}
	repos := filter(c.repos, func(r *Repo) bool { return !r.settings.Hidden && !r.settings.Uninstalled })
	return ok(object{"total_count": len(repos), "repositories": page(c, repos, (*Repo).json)})
}

variable "image" {
  default = "redis-autopilot:local"
}

variable "store" {
  default = "consul://127.0.0.1:8500"
}

job "redis" {
  # One member at a time, and the next only when this one is ready.
  update {
    max_parallel     = 1
    min_healthy_time = "2s"
  }

  group "members" {
    count = 3

    # A client that misses its heartbeats may well be running on, so its member is not replaced by a namesake.
    disconnect {
      lost_after = "24h"
      replace    = false
      reconcile  = "keep_original"
    }

    spread {
      attribute = "${node.unique.id}"
    }

    # Redis and the agent tell others the ports that they listen on, so none may be mapped to another number.
    network {
      port "redis" {}
      port "http" {}
      port "sentinel" {}
    }

    volume "data" {
      type   = "host"
      source = "redis"
    }

    # This one only paces updates. The agents register the service `redis` in Consul themselves.
    service {
      name     = "redis-agent"
      provider = "nomad"
      port     = "http"

      check {
        type     = "http"
        path     = "/readyz"
        interval = "2s"
        timeout  = "2s"
      }
    }

    task "redis" {
      driver       = "docker"
      kill_timeout = "30s"

      config {
        image           = var.image
        args            = ["run", "--", "redis-server", "--appendonly", "yes"]
        network_mode    = "host"
        readonly_rootfs = true
      }

      volume_mount {
        volume      = "data"
        destination = "/data"
      }

      env {
        AUTOPILOT_STORE            = var.store
        AUTOPILOT_BOOTSTRAP_EXPECT = "3"
        AUTOPILOT_NAME             = "redis-${NOMAD_ALLOC_INDEX}"
        AUTOPILOT_DATA_DIR         = "/data/redis-${NOMAD_ALLOC_INDEX}"
        AUTOPILOT_ADVERTISE        = "${NOMAD_IP_redis}"
        AUTOPILOT_REDIS_PORT       = "${NOMAD_PORT_redis}"
        AUTOPILOT_HTTP_PORT        = "${NOMAD_PORT_http}"
        AUTOPILOT_SENTINEL_PORT    = "${NOMAD_PORT_sentinel}"
      }

      template {
        destination = "secrets/password.env"
        env         = true
        data        = "AUTOPILOT_REDIS_PASSWORD={{ with nomadVar \"nomad/jobs/redis\" }}{{ .password.Value | toJSON }}{{ end }}"
      }

      action "status" {
        command = "redis-autopilot"
        args    = ["status"]
      }

      resources {
        cpu    = 500
        memory = 512
      }
    }
  }
}

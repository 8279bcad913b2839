apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "jewel.metadata" . | nindent 2 }}
spec:
  # A switch binds to one client, and a state folder belongs to one daemon.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "jewel.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "jewel.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "jewel.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: jewel
          image: "{{ required "set image.repository" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/jewel/jewel.yaml]
          ports:
            - { name: api, containerPort: 8470 }
          # Not /readyz: that fails while any switch is down or has no model, which is when operators need the API.
          {{- range $probe, $failures := dict "startupProbe" 60 "readinessProbe" 3 "livenessProbe" 12 }}
          {{ $probe }}:
            httpGet: { path: /healthz, port: api, scheme: {{ include "jewel.scheme" $ | upper }} }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: {{ $failures }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - { name: state, mountPath: /var/lib/jewel }
            - { name: config, mountPath: /etc/jewel/jewel.yaml, subPath: jewel.yaml, readOnly: true }
            - { name: tokens, mountPath: /run/jewel/tokens, readOnly: true }
            {{- if .Values.api.tlsSecret }}
            - { name: tls, mountPath: /run/jewel/tls, readOnly: true }
            {{- end }}
            {{- range $name, $_ := .Values.files }}
            - { name: files-{{ $name }}, mountPath: /etc/jewel/{{ $name }}, readOnly: true }
            {{- end }}
      volumes:
        - name: state
          persistentVolumeClaim: { claimName: {{ .Values.persistence.existingClaim | default (include "jewel.name" .) | quote }} }
        - name: config
          configMap: { name: {{ include "jewel.name" . }} }
        - name: tokens
          secret: { secretName: {{ quote .Values.api.tokenSecret }} }
        {{- with .Values.api.tlsSecret }}
        - name: tls
          secret: { secretName: {{ quote . }} }
        {{- end }}
        {{- range $name, $source := .Values.files }}
        - name: files-{{ $name }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}

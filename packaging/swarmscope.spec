# rpm_from_deb.sh supplies the version, the files and their list.
Name: swarmscope
Version: %{deb_version}
Release: %{deb_revision}
Summary: Prometheus exporter for federated and distributed training
License: Apache-2.0
AutoReqProv: no
Requires: glibc >= 2.17

# The files go in as they are: nothing is stripped, compressed or linked.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
# Every version of rpm reads gzip.
%global _binary_payload w6.gzdio
%global _rpmfilename %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm

%description
Exports host, GPU and job metrics, and the progress of federated and distributed training runs.

%install
mkdir -p %{buildroot}
cp -a %{_topdir}/files/. %{buildroot}

%files -f %{_topdir}/list
%defattr(-,root,root,-)

# In each script, $1 is the number of versions that will be installed afterwards. systemd does not
# run while an image is being built.
%post
if [ "$1" = 1 ]; then systemctl enable swarmscope || :; fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  if [ "$1" = 1 ]; then systemctl start swarmscope; else systemctl try-restart swarmscope; fi || :
fi

%preun
if [ "$1" = 0 ]; then
  systemctl disable swarmscope || :
  if [ -d /run/systemd/system ]; then systemctl stop swarmscope || :; fi
fi

%postun
if [ -d /run/systemd/system ]; then systemctl daemon-reload; fi
